/*
 * Two caches stand before the namer. `places` has the frames of every location that was met. Before
 * it, `recent` is indexed by address and the space's version, which spares finding the mapping.
 */
#include "symbols/symbolizer.h"

#include "base/text.h"
#include "symbols/namer.h"
#include "symbols/tasks.h"

#define RECENT_BITS 14
#define FLEETING_PLACES_MAX 65536

struct place {
	struct location location;
	struct place *same_hash;
	bool interrupts; /* the next frame did not call this one, and so is no return address */
	u32 count;
	struct frame frames[];
};

struct recent {
	u64 address;
	u64 context;
	const struct place *place;
};

struct symbolizer {
	const char *last_comm; /* interned; the next event is likely to be the same task's */
	const struct tasks *tasks;
	struct namer namer;
	struct table places;
	VECTOR(const struct frame *) stack;
	struct recent recent[1 << RECENT_BITS];
};

/* Where the frames of one side of a stack are looked up. */
struct side {
	const struct address_space *space;
	u32 pid; /* NO_TASK for the kernel */
};

struct symbolizer *symbolizer_new(const struct recording *recording,
				  const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	symbolizer->tasks = recording->tasks;
	symbolizer->namer = (struct namer){
		.objects = &recording->tasks->objects,
		.options = options ? *options : (struct symbolizer_options){},
		.kernel.recording = recording,
	};
	return symbolizer;
}

static void forget_places(struct symbolizer *symbolizer)
{
	table_each(entry, &symbolizer->places)
		for (struct place *place = entry->value, *next; place; place = next) {
			next = place->same_hash;
			free(place);
		}
	table_deinit(&symbolizer->places);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	forget_places(symbolizer);
	vector_deinit(&symbolizer->stack);
	namer_deinit(&symbolizer->namer);
	free(symbolizer);
}

const char *symbolizer_comm(struct symbolizer *symbolizer, u32 pid, u32 tid)
{
	const char *comm = tasks_comm(symbolizer->tasks, tid) ?: tasks_comm(symbolizer->tasks, pid);

	if (!comm)
		return pid || tid ? NULL : "swapper";
	if (!symbolizer->last_comm || !text_is(comm, symbolizer->last_comm))
		symbolizer->last_comm = intern_text(&symbolizer->namer.texts, comm);
	return symbolizer->last_comm;
}

static bool is_interruption(const struct frame *frame)
{
	if (!frame->symbol)
		return false;
	if (frame->in_kernel)
		return text_after(frame->symbol, "asm_") || text_after(frame->symbol, "el1h_64_");
	return text_is(frame->symbol, "__restore_rt") ||
	       text_is(frame->symbol, "__kernel_rt_sigreturn");
}

static const struct place *place_of(struct symbolizer *symbolizer, const struct location *location)
{
	u64 hash = hash_bytes(location, sizeof(*location));
	struct place *place = table_get(&symbolizer->places, hash);

	for (; place; place = place->same_hash)
		if (!memcmp(&place->location, location, sizeof(*location)))
			return place;

	struct frame frames[INLINE_DEPTH_MAX];
	size_t count = namer_frames(&symbolizer->namer, location, frames);

	place = xmalloc(sizeof(*place) + count * sizeof(*frames));
	*place = (struct place){*location, table_put(&symbolizer->places, hash, place),
				is_interruption(&frames[count - 1]), count};
	memcpy(place->frames, frames, count * sizeof(*frames));
	return place;
}

static struct location locate(struct side side, u64 address, bool is_return)
{
	const struct range *range = space_at(side.space, address);
	struct location location = {
		.address = address, .is_return = is_return, .in_kernel = side.pid == NO_TASK};

	if (range) {
		location.object = range->object;
		location.to_offset = range->value;
		if (location.object->kind == OBJECT_ANONYMOUS) {
			location.jit_pid = side.pid;
			location.jit_ancestor = side.space->first_pid;
		}
	}
	return location;
}

static inline const struct place *place_at(struct symbolizer *symbolizer, struct side side,
					   u64 address, bool is_return)
{
	u64 version = side.space ? side.space->version : 0;
	u64 context = version << 2 | (side.pid == NO_TASK) << 1 | is_return;
	u64 hash = address_hash(address, context);
	struct recent *recent = &symbolizer->recent[hash >> (64 - RECENT_BITS)];
	const struct place *place = recent->place;

	if (likely(place && recent->address == address && recent->context == context &&
		   (!place->location.jit_pid || place->location.jit_pid == side.pid)))
		return place;

	struct location location = locate(side, address, is_return);

	*recent = (struct recent){address, context, place_of(symbolizer, &location)};
	return recent->place;
}

static struct side side_of(const struct symbolizer *symbolizer, u32 pid, bool in_kernel)
{
	if (in_kernel)
		return (struct side){&symbolizer->tasks->kernel, NO_TASK};
	return (struct side){tasks_space(symbolizer->tasks, pid), pid == NO_TASK ? 0 : pid};
}

static void add_frames(struct symbolizer *symbolizer, u32 pid, bool in_kernel, struct frames frames)
{
	if (!frames.count)
		return;

	struct side side = side_of(symbolizer, pid, in_kernel);
	bool is_return = false;

	for (size_t i = 0; i < frames.count; i++) {
		const struct place *place =
			place_at(symbolizer, side, frames.addresses[i], is_return);

		for (u32 j = 0; j < place->count; j++)
			vector_push(&symbolizer->stack, &place->frames[j]);
		is_return = !place->interrupts;
	}
}

struct stack symbolizer_stack(struct symbolizer *symbolizer, const struct event *event)
{
	const struct sample *sample = &event->sample;

	if (symbolizer->namer.options.fleeting_frames &&
	    symbolizer->places.count > FLEETING_PLACES_MAX) {
		forget_places(symbolizer);
		memset(symbolizer->recent, 0, sizeof(symbolizer->recent));
	}
	symbolizer->stack.count = 0;
	add_frames(symbolizer, event->pid, true, sample->kernel_frames);
	add_frames(symbolizer, event->pid, false, sample->user_frames);
	if (!symbolizer->stack.count && sample->ip)
		add_frames(symbolizer, event->pid, sample->in_kernel,
			   (struct frames){&sample->ip, 1});
	return (struct stack){symbolizer->stack.items, symbolizer->stack.count};
}

const struct frame *symbolizer_address(struct symbolizer *symbolizer, u32 pid, u64 address)
{
	bool in_kernel = (s64)address < 0 || pid == NO_TASK;
	const struct place *place =
		place_at(symbolizer, side_of(symbolizer, pid, in_kernel), address, false);

	return &place->frames[place->count - 1];
}
