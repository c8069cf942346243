#include "perfdata/sorter.h"

/* Old files have no rounds. Beyond this, the older half goes out whatever may follow. */
#define MAX_HELD_BYTES (256 * MIB)

struct held {
	u64 time;
	struct event *event;
};

typedef VECTOR(struct held) held_vector;

struct sorter {
	struct sink sink;
	held_vector held;
	held_vector merged; /* scratch */
	u64 held_bytes;
	u64 newest;
	u64 newest_of_last_round;
};

static struct sorter *sorter_of(struct sink *sink)
{
	return container_of(sink, struct sorter, sink);
}

static size_t end_of_run(const held_vector *held, size_t at)
{
	while (at < held->count && ++at < held->count &&
	       held->items[at - 1].time <= held->items[at].time)
		;
	return at;
}

/* Each ring's events come in order, so merging these runs pair by pair takes few passes. */
static void sort_by_time(struct sorter *sorter)
{
	while (end_of_run(&sorter->held, 0) < sorter->held.count) {
		const held_vector from = sorter->held;
		held_vector to = sorter->merged;

		for (to.count = 0; to.count < from.count;) {
			size_t left = to.count, middle = end_of_run(&from, left), right = middle;

			for (size_t end = end_of_run(&from, middle); to.count < end;) {
				bool is_left = right == end ||
					       (left < middle &&
						from.items[left].time <= from.items[right].time);

				vector_push(&to, from.items[is_left ? left++ : right++]);
			}
		}
		sorter->held = to;
		sorter->merged = from;
	}
}

/* Passes on the events up to TIME, but no more than MOST. */
static struct error *release(struct sorter *sorter, u64 time, size_t most)
{
	sort_by_time(sorter);

	struct held *held = sorter->held.items;
	struct error *error = NULL;
	size_t count = 0;

	for (; !error && count < most && held[count].time <= time; count++) {
		AUTO_FREE struct event *event = held[count].event;

		sorter->held_bytes -= event_copy_size(event);
		if (!sink_is_full(sorter->sink.next))
			error = sink_event(sorter->sink.next, event);
	}
	sorter->held.count -= count;
	if (count)
		memmove(held, held + count, sorter->held.count * sizeof(*held));
	return error;
}

static struct error *on_event(struct sink *sink, const struct event *event)
{
	struct sorter *sorter = sorter_of(sink);
	size_t size = event_copy_size(event);

	vector_push(&sorter->held, {event->time, event_copy(event, xmalloc(size))});
	sorter->newest = MAX(sorter->newest, event->time);
	sorter->held_bytes += size;
	if (sorter->held_bytes < MAX_HELD_BYTES)
		return NULL;
	return release(sorter, ~0ULL, sorter->held.count / 2);
}

static struct error *on_advance(struct sink *sink, u64 time)
{
	struct sorter *sorter = sorter_of(sink);
	u64 settled = sorter->newest_of_last_round;

	sorter->newest_of_last_round = sorter->newest;
	TRY(release(sorter, settled, sorter->held.count));
	return sink_advance(sink->next, settled);
}

static struct error *on_end(struct sink *sink)
{
	struct error *error = release(sorter_of(sink), ~0ULL, sorter_of(sink)->held.count);

	return error_first(error, sink_end(sink->next));
}

static void on_free(struct sink *sink)
{
	struct sorter *sorter = sorter_of(sink);

	vector_each(held, &sorter->held)
		free(held->event);
	vector_deinit(&sorter->held);
	vector_deinit(&sorter->merged);
	free(sorter);
}

struct sink *sorter_new(struct sink *next)
{
	static const struct sink_ops ops = {
		.event = on_event,
		.advance = on_advance,
		.end = on_end,
		.free = on_free,
	};

	return &NEW(struct sorter, .sink = {&ops, next})->sink;
}
