/*
 * Whatever consumes a recording: a file writer, a view, an analysis. A sink cannot tell a live run
 * from a replayed one. It gets `begin` once, events in time order with an `advance` now and then,
 * and `end` once, all on one thread.
 *
 * A stage is a sink that passes what it keeps on to `next`. It does not own `next`, and each
 * operation that it leaves NULL goes straight there.
 */
#pragma once

#include "base/error.h"
#include "event/epoch.h"

struct sink {
	const struct sink_ops *ops;
	struct sink *next;
};

struct sink_ops {
	/* The recording outlives the sink's other calls. */
	struct error *(*begin)(struct sink *sink, const struct recording *recording);
	struct error *(*event)(struct sink *sink, const struct event *event);
	/* Every event before TIME has come. Live, this is called at least every 50 ms. */
	struct error *(*advance)(struct sink *sink, u64 time);
	/* The user sent SIGUSR2 at TIME, which the events may not have reached yet. */
	struct error *(*trigger)(struct sink *sink, u64 time);
	/* An epoch of a recorded run has had all its events. The last is followed only by `end`. */
	struct error *(*epoch)(struct sink *sink, struct epoch *epoch);
	/* Asks for the epoch to end, as its file has grown to its size. */
	bool (*wants_epoch)(struct sink *sink);
	/* Asks a live run to stop. The events that are under way still come. */
	bool (*is_full)(struct sink *sink);
	struct error *(*end)(struct sink *sink);
	void (*free)(struct sink *sink);
};

#define SINK_CALL(sink, operation, ...)                             \
	for (; (sink); (sink) = (sink)->next)                       \
		if ((sink)->ops->operation)                         \
			return (sink)->ops->operation(__VA_ARGS__); \
	return 0

static inline struct error *sink_begin(struct sink *sink, const struct recording *recording)
{
	SINK_CALL(sink, begin, sink, recording);
}

static inline struct error *sink_event(struct sink *sink, const struct event *event)
{
	SINK_CALL(sink, event, sink, event);
}

static inline struct error *sink_advance(struct sink *sink, u64 time)
{
	SINK_CALL(sink, advance, sink, time);
}

static inline struct error *sink_trigger(struct sink *sink, u64 time)
{
	SINK_CALL(sink, trigger, sink, time);
}

static inline struct error *sink_epoch(struct sink *sink, struct epoch *epoch)
{
	SINK_CALL(sink, epoch, sink, epoch);
}

static inline bool sink_wants_epoch(struct sink *sink)
{
	SINK_CALL(sink, wants_epoch, sink);
}

static inline bool sink_is_full(struct sink *sink)
{
	SINK_CALL(sink, is_full, sink);
}

static inline struct error *sink_end(struct sink *sink)
{
	SINK_CALL(sink, end, sink);
}

#undef SINK_CALL

static inline void sink_free(struct sink *sink)
{
	if (sink && sink->ops->free)
		sink->ops->free(sink);
}
DEFINE_AUTO(struct sink *, sink_free)
