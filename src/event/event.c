#include "event/event.h"

#include <string.h>

/* Lays the borrowed parts of an event out behind it; without memory, only measures them. */
struct layout {
	u8 *memory;
	size_t size;
};

static const void *place(struct layout *layout, const void *part, size_t size)
{
	const void *copy = NULL;

	if (layout->memory && size)
		copy = memcpy(layout->memory + layout->size, part, size);
	layout->size += ROUND_UP(size, sizeof(u64));
	return copy;
}

static void place_frames(struct layout *layout, struct frames *frames)
{
	frames->addresses = place(layout, frames->addresses, frames->count * sizeof(u64));
}

static void place_parts(struct layout *layout, struct event *event)
{
	struct sample *sample = &event->sample;
	struct user_state *user = &sample->user;

	if (event->kind == EVENT_MMAP) {
		event->mapping.path =
			place(layout, event->mapping.path, strlen(event->mapping.path) + 1);
	} else if (event->kind == EVENT_COMM) {
		event->comm.name = place(layout, event->comm.name, strlen(event->comm.name) + 1);
	} else if (event->kind == EVENT_SAMPLE) {
		sample->raw.data = place(layout, sample->raw.data, sample->raw.size);
		place_frames(layout, &sample->kernel_frames);
		place_frames(layout, &sample->user_frames);
		user->registers = place(layout, user->registers,
					__builtin_popcountll(user->mask) * sizeof(u64));
		user->stack.data = place(layout, user->stack.data, user->stack.size);
		user->python.data = place(layout, user->python.data, user->python.size);
	}
}

size_t event_copy_size(const struct event *event)
{
	struct layout layout = {NULL, sizeof(*event)};
	struct event scratch = *event;

	place_parts(&layout, &scratch);
	return layout.size;
}

struct event *event_copy(const struct event *event, void *memory)
{
	struct layout layout = {memory, sizeof(*event)};
	struct event *copy = memcpy(memory, event, sizeof(*event));

	place_parts(&layout, copy);
	return copy;
}
