#include "symbols/keeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "symbols/file_cache.h"
#include "symbols/jit_map.h"
#include "symbols/tasks.h"

#define RECENT_BITS 10
#define JIT_MAPS_MAX 64

/* The map grows until the end, when its container may be gone. */
struct held_map {
	u32 pid;
	int fd;
};

struct keeper {
	struct sink sink;
	struct tasks tasks;
	VECTOR(struct held_map) maps;
	u64 searches[JIT_MAPS_MAX];
	u64 recent[1 << RECENT_BITS]; /* hashes of pages that were dealt with, in their spaces */
};

static struct keeper *keeper_of(struct sink *sink)
{
	return container_of(sink, struct keeper, sink);
}

static void copy(const char *what, char *name, int fd)
{
	AUTO(error_free) struct error *error = file_cache_add(name, fd);

	if (error)
		log_warning("the names in %s will go when it does: %s", what, error->message);
}

/* An object's `user` is the keeper while its file may yet need a copy, and then itself. */
static void keep_file(struct keeper *keeper, struct object *object)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;

	error_free(object_open(&keeper->tasks.objects, object, &file));
	object->user = keeper;
	if (file && !text_is(file->path, object->path) && text_after(file->path, "/proc/")) {
		copy(object->path, file_cache_name(keeper->tasks.objects.recording, object),
		     file->fd);
		object->user = object;
	}
}

static void hold_jit_map(struct keeper *keeper, u32 pid)
{
	u64 second = keeper->tasks.objects.now / SECOND << 32 | pid;
	u64 *searched = &keeper->searches[pid % ARRAY_SIZE(keeper->searches)];

	/* Most processes have no map, so each is asked once a second. */
	if (*searched == second)
		return;
	*searched = second;
	vector_each(map, &keeper->maps)
		if (map->pid == pid)
			return;

	int fd = keeper->maps.count < JIT_MAPS_MAX ? jit_map_open_contained(pid) : -1;

	if (fd >= 0)
		vector_push(&keeper->maps, {pid, fd});
}

static void note_frames(struct keeper *keeper, u32 pid, struct frames frames)
{
	const struct space *space = tasks_space(&keeper->tasks, pid);

	for (size_t i = 0; space && i < frames.count; i++) {
		u64 hash = address_hash(frames.addresses[i] / (4 * KIB), space->version);
		u64 *recent = &keeper->recent[hash >> (64 - RECENT_BITS)];

		if (likely(*recent == hash))
			continue;
		*recent = hash;

		const struct range *range = space_at(space, frames.addresses[i]);
		struct object *object = range ? range->owner : NULL;

		if (object && object->kind == OBJECT_FILE && !object->user)
			keep_file(keeper, object);
		else if (object && object->kind == OBJECT_ANONYMOUS)
			hold_jit_map(keeper, pid);
	}
}

static struct error *keeper_event(struct sink *sink, const struct event *event)
{
	struct keeper *keeper = keeper_of(sink);
	const struct sample *sample = &event->sample;

	tasks_observe(&keeper->tasks, event);
	if (event->kind == EVENT_SAMPLE && sample->user_frames.count)
		note_frames(keeper, event->pid, sample->user_frames);
	else if (event->kind == EVENT_SAMPLE && sample->ip && !sample->in_kernel)
		note_frames(keeper, event->pid, (struct frames){&sample->ip, 1});
	return sink_event(sink->next, event);
}

static struct error *keeper_begin(struct sink *sink, const struct recording *recording)
{
	keeper_of(sink)->tasks.objects.recording = recording;
	return sink_begin(sink->next, recording);
}

static struct error *keeper_end(struct sink *sink)
{
	struct keeper *keeper = keeper_of(sink);

	/* The recording comes first, should the disk be nearly full. */
	TRY(sink_end(sink->next));
	/* A file may have been replaced since its first sample, under a process that runs on. */
	table_each(entry, &keeper->tasks.objects.by_identity)
		if (((struct object *)entry->value)->user == keeper)
			keep_file(keeper, entry->value);
	vector_each(map, &keeper->maps)
		copy("a JIT's map", file_cache_jit_name(keeper->tasks.objects.recording, map->pid),
		     map->fd);
	return NULL;
}

static void keeper_free(struct sink *sink)
{
	struct keeper *keeper = keeper_of(sink);

	vector_each(map, &keeper->maps)
		close(map->fd);
	vector_deinit(&keeper->maps);
	tasks_deinit(&keeper->tasks);
	free(keeper);
}

struct sink *keeper_new(struct sink *next)
{
	static const struct sink_ops ops = {
		.begin = keeper_begin,
		.event = keeper_event,
		.end = keeper_end,
		.free = keeper_free,
	};
	struct keeper *keeper = xcalloc(1, sizeof(*keeper));

	keeper->sink = (struct sink){&ops, next};
	return &keeper->sink;
}
