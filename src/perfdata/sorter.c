#include "perfdata/sorter.h"

/* Old files have no rounds. Beyond this, the older half goes out whatever may follow. */
#define MAX_HELD_BYTES (256 * MIB)

struct held {
	u64 time;
	u64 arrival;
	struct event *event;
};

struct sorter {
	struct sink sink;
	VECTOR(struct held) held;
	u64 held_bytes;
	u64 arrivals;
	u64 newest;
	u64 newest_of_last_round;
};

static struct sorter *sorter_of(struct sink *sink)
{
	return container_of(sink, struct sorter, sink);
}

static int compare_held(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->arrival, b->arrival);
}

/* Passes on the events up to TIME, but no more than MOST. */
static struct error *release(struct sorter *sorter, u64 time, size_t most)
{
	struct held *held = sorter->held.items;
	struct error *error = NULL;
	size_t count = 0;

	vector_sort(&sorter->held, compare_held);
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

	vector_push(&sorter->held,
		    {event->time, sorter->arrivals++, event_copy(event, xmalloc(size))});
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
