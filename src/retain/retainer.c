#include "retain/retainer.h"

#include "base/clock.h"
#include "retain/selection.h"

#define CHUNK_SIZE (256 * KIB) /* several times the largest event */
/* A signal is heard of only after events that are later than it. */
#define SIGNAL_DELAY (250 * MILLISECOND)

/* Copies of events, each behind its size. */
struct chunk {
	struct chunk *next;
	size_t read;
	size_t written;
	_Alignas(8) u8 data[CHUNK_SIZE];
};

struct retainer {
	struct sink sink;
	const struct window_plan *plan;
	struct selection *selection;
	struct window_streams streams;

	struct chunk *oldest, *newest;
	struct chunk *spare; /* the one that was emptied last */
	size_t chunks, chunks_max;
	u64 latest; /* of the events in the chunks */

	/* Those that came after later ones, in time order, each in memory of its own. */
	VECTOR(struct event *) stragglers;
	size_t first_straggler;
	size_t straggler_bytes;
	struct event *released; /* the straggler that went last */
	u64 gone;		/* the time of the event that went last */

	u64 settled;
	u64 awaited;   /* a late window may begin here */
	u64 forgotten; /* the latest event that went for want of memory */
	u64 passed;    /* the time up to which the next stage has had all */
	struct retainer_strain strain;
};

static struct retainer *retainer_of(const struct sink *sink)
{
	return container_of(sink, struct retainer, sink);
}

static void hold_in_order(struct retainer *retainer, const struct event *event)
{
	size_t size = sizeof(size) + event_copy_size(event);
	struct chunk *chunk = retainer->newest;

	if (!chunk || chunk->written + size > CHUNK_SIZE) {
		chunk = TAKE(retainer->spare) ?: xmalloc(sizeof(*chunk));
		chunk->next = NULL;
		chunk->read = chunk->written = 0;
		*(retainer->newest ? &retainer->newest->next : &retainer->oldest) = chunk;
		retainer->newest = chunk;
		retainer->chunks++;
	}
	memcpy(chunk->data + chunk->written, &size, sizeof(size));
	event_copy(event, chunk->data + chunk->written + sizeof(size));
	chunk->written += size;
	retainer->latest = MAX(retainer->latest, event->time);
}

static void hold_straggler(struct retainer *retainer, const struct event *event)
{
	size_t size = event_copy_size(event);
	struct event *copy = event_copy(event, xmalloc(size));
	struct event **place = vector_push(&retainer->stragglers, copy);

	/* A window says its own times. */
	copy->time = MAX(copy->time, retainer->gone);
	for (; place > retainer->stragglers.items + retainer->first_straggler &&
	       place[-1]->time > copy->time;
	     place--)
		*place = place[-1];
	*place = copy;
	retainer->straggler_bytes += size;
}

static bool is_interval(const struct retainer *retainer, const struct event *event)
{
	return event->kind == EVENT_SAMPLE &&
	       (event->stream == retainer->streams.of[STREAM_BLOCKED][GROUP_SLOW] ||
		event->stream == retainer->streams.of[STREAM_RUNNABLE][GROUP_SLOW]);
}

static void hold(struct retainer *retainer, const struct event *event)
{
	if (event->time >= retainer->latest || event->kind != EVENT_SAMPLE)
		hold_in_order(retainer, event);
	else if (event->time >= retainer->gone || !is_interval(retainer, event))
		hold_straggler(retainer, event);
	else
		retainer->strain.too_late++;
}

static struct event *oldest_in_order(const struct retainer *retainer)
{
	struct chunk *chunk = retainer->oldest;

	return chunk ? (struct event *)(chunk->data + chunk->read + sizeof(size_t)) : NULL;
}

static struct event *oldest_event(const struct retainer *retainer)
{
	struct event *event = oldest_in_order(retainer);

	if (retainer->first_straggler == retainer->stragglers.count)
		return event;

	struct event *straggler = retainer->stragglers.items[retainer->first_straggler];

	return event && event->time <= straggler->time ? event : straggler;
}

static void drop_straggler(struct retainer *retainer)
{
	free(retainer->released);
	retainer->released = retainer->stragglers.items[retainer->first_straggler++];
	retainer->straggler_bytes -= event_copy_size(retainer->released);
	vector_drop_passed(&retainer->stragglers, retainer->first_straggler);
}

/* The event stays readable until the next one is held or dropped. */
static void drop_oldest(struct retainer *retainer)
{
	const struct event *event = oldest_event(retainer);
	struct chunk *chunk = retainer->oldest;
	size_t size;

	retainer->gone = MAX(retainer->gone, event->time);
	if (event != oldest_in_order(retainer)) {
		drop_straggler(retainer);
		return;
	}
	memcpy(&size, chunk->data + chunk->read, sizeof(size));
	chunk->read += size;
	if (chunk->read < chunk->written)
		return;
	retainer->oldest = chunk->next;
	if (!retainer->oldest)
		retainer->newest = NULL;
	free(retainer->spare);
	retainer->spare = chunk;
	retainer->chunks--;
}

static struct error *release_before(struct retainer *retainer, u64 time)
{
	for (struct event *event; (event = oldest_event(retainer)) && event->time < time;) {
		drop_oldest(retainer);
		if (selection_filter(retainer->selection, event) != GROUP_COUNT)
			TRY(sink_event(retainer->sink.next, event));
	}
	return NULL;
}

/* What is kept already need not sit out a margin, during which a kill would lose it. */
static struct error *release_kept(struct retainer *retainer, u64 time)
{
	for (struct event *held; (held = oldest_event(retainer)) && held->time < time;) {
		struct event filtered = *held;

		if (selection_filter(retainer->selection, &filtered) != GROUP_SLOW)
			break;
		drop_oldest(retainer);
		TRY(sink_event(retainer->sink.next, &filtered));
	}
	return NULL;
}

/* What may lie in a slow window goes to the file. What could only be in a margin is let go. */
static struct error *make_room(struct retainer *retainer)
{
	while (retainer->chunks + retainer->straggler_bytes / CHUNK_SIZE > retainer->chunks_max) {
		struct event *held = oldest_event(retainer), filtered = *held;
		bool is_kept = selection_filter(retainer->selection, &filtered) != GROUP_COUNT;

		drop_oldest(retainer);
		if (held->time >= MIN(retainer->settled, retainer->awaited)) {
			retainer->strain.passed_unjudged++;
			TRY(sink_event(retainer->sink.next, held));
		} else if (is_kept) {
			TRY(sink_event(retainer->sink.next, &filtered));
		} else {
			retainer->forgotten = held->time;
		}
	}
	return NULL;
}

static void check_margin(struct retainer *retainer, const struct event *event)
{
	const struct keep_rules *rules = &retainer->plan->rules;

	if (event->stream == retainer->streams.of[STREAM_WINDOW][GROUP_SLOW])
		retainer->strain.short_of_margin +=
			window_decode(event).start <= retainer->forgotten + rules->window.before;
	if (event->stream == retainer->streams.of[STREAM_TRIGGER][GROUP_SLOW])
		retainer->strain.short_of_margin +=
			event->time <= retainer->forgotten + rules->trigger.before;
}

static struct error *retainer_begin(struct sink *sink, const struct recording *recording)
{
	struct retainer *retainer = retainer_of(sink);

	selection_bind(retainer->selection, recording);
	window_streams_find(&retainer->streams, recording);
	return sink_begin(sink->next, recording);
}

static struct error *retainer_event(struct sink *sink, const struct event *event)
{
	struct retainer *retainer = retainer_of(sink);

	if (event->kind == EVENT_SAMPLE && event->stream->is_internal)
		return NULL;
	if (retainer->forgotten && event->kind == EVENT_SAMPLE)
		check_margin(retainer, event);
	selection_learn(retainer->selection, event);
	hold(retainer, event);
	return make_room(retainer);
}

static u64 earlier_by(u64 time, u64 margin)
{
	return time - MIN(margin, time);
}

static struct error *retainer_advance(struct sink *sink, u64 time)
{
	struct retainer *retainer = retainer_of(sink);
	const struct window_plan *plan = retainer->plan;
	u64 complete = earlier_by(time, plan->lateness), known = complete;

	if (plan->has_windows)
		known = earlier_by(MIN(complete, retainer->settled), plan->rules.window.before);
	if (plan->has_triggers)
		known = MIN(known,
			    earlier_by(earlier_by(time, plan->rules.trigger.before), SIGNAL_DELAY));
	retainer->passed = MAX(retainer->passed, known);
	TRY(release_before(retainer, retainer->passed));
	selection_reach(retainer->selection, retainer->passed);
	TRY(release_kept(retainer, MIN(complete, retainer->settled)));
	return sink_advance(sink->next, retainer->passed);
}

static struct error *retainer_end(struct sink *sink)
{
	struct error *error = release_before(retainer_of(sink), ~0ULL);

	return error_first(error, sink_end(sink->next));
}

static void free_chunks(struct chunk *chunk)
{
	for (struct chunk *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
}

static void retainer_free(struct sink *sink)
{
	struct retainer *retainer = retainer_of(sink);

	free_chunks(retainer->oldest);
	free(retainer->spare);
	while (retainer->first_straggler < retainer->stragglers.count)
		drop_straggler(retainer);
	free(retainer->released);
	vector_deinit(&retainer->stragglers);
	selection_free(retainer->selection);
	free(retainer);
}

struct sink *retainer_new(const struct window_plan *plan, u64 memory)
{
	static const struct sink_ops ops = {
		.begin = retainer_begin,
		.event = retainer_event,
		.advance = retainer_advance,
		.end = retainer_end,
		.free = retainer_free,
	};

	return &NEW(struct retainer, .sink.ops = &ops, .plan = plan,
		    .selection = selection_new(&plan->rules),
		    .chunks_max = MAX(memory / CHUNK_SIZE, 2),
		    .settled = plan->has_windows ? 0 : ~0ULL,
		    .awaited = plan->has_requests ? 0 : ~0ULL)
			->sink;
}

void retainer_settle(struct sink *sink, u64 time)
{
	retainer_of(sink)->settled = MAX(retainer_of(sink)->settled, time);
}

void retainer_await(struct sink *sink, u64 time)
{
	retainer_of(sink)->awaited = time;
}

void retainer_promise(struct sink *sink, const struct window *window, u32 tid)
{
	selection_promise(retainer_of(sink)->selection, window, tid);
}

const struct retainer_strain *retainer_strain(const struct sink *sink)
{
	return &retainer_of(sink)->strain;
}
