#include "base/clock.h"
#include "capture/requests/run.h"
#include "retain/retainer.h"
#include "runtime/histogram.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)
/* A shorter request reaches the retainer while that still holds its beginning. */
#define PROMISE_AGE (REQUEST_LATENESS - REPLY_PAUSE_MAX - 2 * SWEEP_INTERVAL)
/* What has lain unread for so long at the end did not merely come as the run stopped. */
#define UNREAD_MIN (100 * MILLISECOND)

#define PEEK(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

struct request_stage {
	struct sink sink;
	struct requests *requests;
	u64 next_sweep;
	u64 undecided; /* of the last sweep */
};

/* One pass over the slots. */
struct sweep {
	struct requests *requests;
	struct sink *next;
	u64 now;
	bool is_last;
	u64 oldest;    /* the start of the longest request that is not yet counted, or `now` */
	u64 undecided; /* that of the first which may yet be kept, or `now` */
};

static struct request_stage *stage_of(struct sink *sink)
{
	return container_of(sink, struct request_stage, sink);
}

static u64 age_of(const struct sweep *sweep, u64 time)
{
	return sweep->now - MIN(time, sweep->now);
}

/* As the programs' settle(). */
static struct error *settle(const struct sweep *sweep, const struct request_facts *facts)
{
	struct requests *requests = sweep->requests;
	const struct window_set *set = &requests->watched->set;
	u64 duration = facts->end - facts->start;

	if (facts->ending == ENDED_COMPLETE)
		histogram_area_add(&set->durations, duration);
	else
		__atomic_fetch_add(&set->control->counters[facts->ending], 1, __ATOMIC_RELAXED);
	if (!requests->ended ||
	    (!window_is_wanted(set->control, facts->start, duration) && !prepares_statement(facts)))
		return NULL;
	return request_hand_on(requests, facts, 0, sweep->next);
}

/* Ends the request in a slot that was seen in STATE, unless a program has got to it since. */
static struct error *take(const struct sweep *sweep, struct request_slot *slot, u64 state,
			  enum window_ending ending)
{
	struct request_facts facts = slot->facts;

	if (!__atomic_compare_exchange_n(&slot->state, &state,
					 SLOT_STATE(state >> 2, PHASE_COUNTED), false,
					 __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
		return NULL;
	facts.ending = ending;
	if (ending != ENDED_COMPLETE)
		facts.end = MAX(ending == ENDED_BY_CLOSE ? slot->closed : sweep->now, facts.read);
	return settle(sweep, &facts);
}

static struct error *look_at_request(struct sweep *sweep, struct request_slot *slot, u64 state)
{
	bool is_open = SLOT_PHASE(state) == PHASE_OPEN || PEEK(slot->facts.is_stalled);
	u64 start = state >> 2, end = is_open ? sweep->now : PEEK(slot->facts.end);
	bool is_closed = PEEK(slot->closed);
	bool is_due = sweep->is_last || age_of(sweep, end) >= REPLY_PAUSE_MAX;

	if (is_open && is_closed && !PEEK(slot->delivered))
		return take(sweep, slot, state, ENDED_BY_CLOSE);
	if (!is_open && (is_closed || (is_due && !reply_is_unfinished(&slot->facts))))
		return take(sweep, slot, state, ENDED_COMPLETE);
	if (is_due)
		end = sweep->now;
	if (sweep->is_last)
		return take(sweep, slot, state, ENDED_WITH_RUN);
	if (is_open || window_is_wanted(sweep->requests->watched->set.control, start, end - start))
		sweep->undecided = MIN(sweep->undecided, start);
	if (end >= start + PROMISE_AGE)
		sweep->oldest = MIN(sweep->oldest, start);
	if (end >= start + sweep->requests->windows->plan->limit)
		return take(sweep, slot, state, ENDED_AT_LIMIT);
	return NULL;
}

/* Whether a request that has been waiting to be read since ARRIVAL is still worth a look. */
static bool note_unread(struct sweep *sweep, u64 arrival)
{
	u64 age = age_of(sweep, arrival);

	if (!arrival || age >= sweep->requests->windows->plan->limit)
		return false;
	sweep->undecided = MIN(sweep->undecided, arrival);
	if (age >= PROMISE_AGE)
		sweep->oldest = MIN(sweep->oldest, arrival);
	return true;
}

/* A request that has come on a known connection, and that its server has yet to read. */
static struct error *look_at_unread(struct sweep *sweep, const struct request_slot *slot,
				    u64 arrival)
{
	if (!note_unread(sweep, arrival) || !sweep->is_last || age_of(sweep, arrival) < UNREAD_MIN)
		return NULL;

	const struct request_facts *last = &slot->facts;

	return settle(sweep, &(struct request_facts){.start = arrival,
						     .read = sweep->now,
						     .end = sweep->now,
						     .ids = last->ids,
						     .ending = ENDED_WITH_RUN,
						     .port = last->port,
						     .connection = last->connection,
						     .peer = last->peer});
}

static struct error *sweep_slots(struct request_stage *stage, u64 now, bool is_last)
{
	struct requests *requests = stage->requests;
	struct request_table *table = requests->table;
	struct sweep sweep = {requests, stage->sink.next, now, is_last, now, now};
	u64 used = MIN(PEEK(table->claims), requests->slot_count);

	for (struct request_slot *slot = table->slots; slot < table->slots + used; slot++) {
		u64 state = PEEK(slot->state), arrival = PEEK(slot->arrival);
		bool has_unread = PEEK(slot->owner) && arrival > PEEK(slot->last_read);

		if (SLOT_PHASE(state) >= PHASE_OPEN)
			TRY(look_at_request(&sweep, slot, state));
		if (has_unread && !PEEK(slot->closed) && SLOT_PHASE(state) != PHASE_OPEN)
			TRY(look_at_unread(&sweep, slot, arrival));
	}
	note_unread(&sweep, PEEK(table->unaccepted_since));
	if (sweep.oldest < now)
		windows_promise(requests->windows, requests->watched, sweep.oldest,
				now - sweep.oldest, NO_TASK);
	/* The record of one that has left its slot since the last sweep may still be on its way. */
	if (requests->windows->retainer)
		retainer_await(requests->windows->retainer, MIN(sweep.undecided, stage->undecided));
	stage->undecided = sweep.undecided;
	requests_set_totals(requests);
	return NULL;
}

static struct error *stage_event(struct sink *sink, const struct event *event)
{
	struct requests *requests = stage_of(sink)->requests;

	if (event->kind != EVENT_SAMPLE)
		return sink_event(sink->next, event);
	if (requests->waits && event->stream == requests->waits->stream)
		return wait_hand_on(requests, event, sink->next);
	if (requests->ended && event->stream == requests->ended->stream)
		return request_hand_on(requests,
				       (const void *)(event->sample.raw.data + FORMAT_PREFIX),
				       event->cpu, sink->next);
	return sink_event(sink->next, event);
}

/* The sweep goes by the events' time, so that it hands on nothing from their future. */
static struct error *stage_advance(struct sink *sink, u64 time)
{
	struct request_stage *stage = stage_of(sink);

	if (time >= stage->next_sweep) {
		stage->next_sweep = time + SWEEP_INTERVAL;
		memset(stage->requests->table->waits, 0, sizeof(stage->requests->table->waits));
		if (stage->requests->watched)
			TRY(sweep_slots(stage, time, false));
	}
	return sink_advance(sink->next, time);
}

static struct error *stage_end(struct sink *sink)
{
	struct request_stage *stage = stage_of(sink);

	if (!stage->requests->watched)
		return sink_end(sink->next);

	struct error *error =
		sweep_slots(stage, stage->requests->source.tracer->outcome.stopped, true);

	if (stage->requests->recipe)
		requests_complete_rows(stage->requests);
	error = error_first(error, sink_end(sink->next));
	requests_summarize(stage->requests);
	return error;
}

static void stage_free(struct sink *sink)
{
	free(stage_of(sink));
}

struct sink *request_stage_new(struct requests *requests)
{
	static const struct sink_ops ops = {
		.event = stage_event,
		.advance = stage_advance,
		.end = stage_end,
		.free = stage_free,
	};

	return &NEW(struct request_stage, .sink.ops = &ops, .requests = requests)->sink;
}
