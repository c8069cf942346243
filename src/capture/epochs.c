#include "capture/epochs.h"

#include "base/clock.h"
#include "capture/sources.h"
#include "retain/thinning.h"

#define NEVER ((u64)INT64_MAX)

struct epochs {
	struct sink sink;
	struct tracer *tracer;
	const struct switching *switching;
	u64 count;		    /* of those that have ended */
	u64 last_end;		    /* 0 before the first */
	u64 asked;		    /* when a signal or the size ends this one, or NEVER */
	struct recording *counted;  /* the run's results at `last_end` */
	VECTOR(struct epoch) ended; /* those whose events are still coming, oldest first */
};

static struct epochs *epochs_of(struct sink *sink)
{
	return container_of(sink, struct epochs, sink);
}

static u64 start_of_current(const struct epochs *epochs)
{
	return epochs->last_end ?: epochs->tracer->outcome.started;
}

static void end_epoch(struct epochs *epochs, u64 time, bool is_last)
{
	struct tracer *tracer = epochs->tracer;
	u64 start = start_of_current(epochs);

	time = MAX(time, start);
	sources_poll(tracer);
	sources_end_epoch(tracer, time);
	recording_set_total(tracer->recording, "late", tracer->outcome.late);
	recording_set_total(tracer->recording, EPOCH_LOST, tracer->outcome.lost);

	struct recording *results = results_between(epochs->counted, tracer->recording);

	vector_push(&epochs->ended, {++epochs->count, start, time, is_last, results});
	if (switching_is_on(epochs->switching)) {
		recording_set_total(results, EPOCH_NUMBER, epochs->count);
		recording_set_total(results, EPOCH_START, start);
		recording_set_total(results, EPOCH_END, time);
	}
	recording_free(epochs->counted);
	epochs->counted = results_between(NULL, tracer->recording);
	epochs->last_end = time;
}

static u64 due_time(const struct epochs *epochs)
{
	u64 interval = epochs->switching->interval;

	return MIN(epochs->asked, interval ? start_of_current(epochs) + interval : NEVER);
}

u64 epochs_poll(struct sink *sink)
{
	struct epochs *epochs = epochs_of(sink);
	u64 now = clock_now();

	if (now >= due_time(epochs)) {
		end_epoch(epochs, now, false);
		if (now >= epochs->asked)
			epochs->asked = NEVER;
	}
	return due_time(epochs);
}

/* If the signal is a trigger too, the epoch that ends has all that it keeps. */
void epochs_signal(struct sink *sink, u64 time)
{
	struct epochs *epochs = epochs_of(sink);
	const struct window_plan *windows = epochs->tracer->plan->windows;

	if (windows && windows->has_triggers)
		time += windows->rules.trigger.after + 1;
	if (epochs->switching->on_trigger)
		epochs->asked = MIN(epochs->asked, time);
}

static void epoch_deinit(struct epoch *epoch)
{
	recording_free(epoch->results);
	thinning_free(epoch->thinning);
}

static struct error *hand_over_before(struct epochs *epochs, u64 time)
{
	while (epochs->ended.count && epochs->ended.items[0].end < time) {
		SCOPED(epoch_deinit) struct epoch epoch = epochs->ended.items[0];

		memmove(epochs->ended.items, epochs->ended.items + 1,
			--epochs->ended.count * sizeof(epoch));
		sources_describe_epoch(epochs->tracer, &epoch);
		TRY(sink_epoch(epochs->sink.next, &epoch));
	}
	return NULL;
}

/* Windows up to the present have been counted and judged, so with them no epoch can end earlier. */
static void end_for_size(struct epochs *epochs, u64 time)
{
	const struct window_plan *windows = epochs->tracer->plan->windows;

	if (windows && windows->has_windows)
		epochs->asked = 0;
	else
		end_epoch(epochs, time - 1, false);
}

static struct error *epochs_event(struct sink *sink, const struct event *event)
{
	struct epochs *epochs = epochs_of(sink);

	if (unlikely(epochs->switching->size) && event->time && !epochs->ended.count &&
	    sink_wants_epoch(sink->next))
		end_for_size(epochs, event->time);
	TRY(hand_over_before(epochs, event->time));
	return sink_event(sink->next, event);
}

static struct error *epochs_advance(struct sink *sink, u64 time)
{
	TRY(hand_over_before(epochs_of(sink), time));
	return sink_advance(sink->next, time);
}

static struct error *epochs_end(struct sink *sink)
{
	struct epochs *epochs = epochs_of(sink);

	end_epoch(epochs, epochs->tracer->outcome.stopped, true);

	struct error *error = hand_over_before(epochs, ~0ULL);

	return error_first(error, sink_end(sink->next));
}

static void epochs_free(struct sink *sink)
{
	struct epochs *epochs = epochs_of(sink);

	vector_each(epoch, &epochs->ended)
		epoch_deinit(epoch);
	vector_deinit(&epochs->ended);
	recording_free(epochs->counted);
	free(epochs);
}

struct sink *epochs_new(struct tracer *tracer)
{
	static const struct sink_ops dividing = {.event = epochs_event,
						 .advance = epochs_advance,
						 .end = epochs_end,
						 .free = epochs_free};
	static const struct sink_ops undivided = {.end = epochs_end, .free = epochs_free};
	const struct switching *switching = &tracer->plan->request->switching;

	return &NEW(struct epochs, {switching_is_on(switching) ? &dividing : &undivided}, tracer,
		    switching, .asked = NEVER)
			->sink;
}
