#include "analysis/spans.h"

#include "analysis/tally.h"
#include "base/clock.h"
#include "base/text.h"

/* A stretch on a CPU that lacks this many samples, and half of its due, was not on a CPU. */
#define MISSING_SAMPLES 4
/* How far from a wait the limit on memory can have struck, and still have caused it. */
#define PRESSURE_REACH (100 * MILLISECOND)
#define SOCKETS_SEARCHED 16
#define WINDOW_SPANS 4096

static const struct sign not_yet_woken = {MECHANISM_UNKNOWN, SIGN_BLOCKED | SIGN_SAYS_ALL,
					  "idle and not yet woken for it"};

struct cutter {
	span_vector *spans;
	const struct analysis *analysis;
	const struct leg *leg;
};

static void add_span(const struct cutter *cutter, struct span span)
{
	span.track = cutter->leg->track;
	span.is_queued = cutter->leg->reason == LEG_QUEUED;
	if (span.time)
		vector_push(cutter->spans, span);
}

static const struct kept_note *note_near(const struct track *track, enum note_kind kind,
					 struct index_range range, u64 reach)
{
	track_each(note, &track->notes, range.start - MIN(reach, range.start),
		   note->time <= range.end + reach)
		if (note->kind == kind)
			return note;
	return NULL;
}

static enum mechanism mechanism_of_socket(const struct kept_socket_wait *socket)
{
	static const enum mechanism of_holdup[] = {
		[HOLDUP_DELAYED_ACK] = MECHANISM_DELAYED_ACK,
		[HOLDUP_RETRANSMIT] = MECHANISM_RETRANSMIT,
		[HOLDUP_SLOW_READER] = MECHANISM_SLOW_READER,
	};

	if (socket->holdup)
		return of_holdup[socket->holdup];
	if (socket->kind == WAIT_SEND)
		return MECHANISM_SLOW_READER;
	if (socket->kind == WAIT_IDLE)
		return MECHANISM_IDLE;
	return socket->kind == WAIT_CALL && socket->port == 53 ? MECHANISM_DNS : MECHANISM_PEER;
}

/* The wait for a socket that was under way for most of a sleep, and was the first to end. */
static const struct kept_socket_wait *socket_behind(const struct track *track,
						    struct index_range sleep)
{
	size_t tried = 0;

	track_each(socket, &track->sockets, sleep.start + range_length(sleep) / 2,
		   tried++ < SOCKETS_SEARCHED)
		if (range_length(range_overlap(socket->range, sleep)) > range_length(sleep) / 2)
			return socket;
	return NULL;
}

/* Whether the network ended a sleep, for none of the sockets that the thread is known to await. */
static bool was_woken_by_network(const struct span *span)
{
	return !span->socket && holder_is_interrupt(&span->wait->holder, NETWORK_NAME);
}

/* Go's runtime passes a timer on to a goroutine, which then wakes the sleeper. */
static bool is_timer(const struct analysis *analysis, const struct holder *holder)
{
	return holder_is_interrupt(holder, TIMER_NAME) || analysis->readings[holder->stack].waking;
}

static enum mechanism mechanism_of_sleep(const struct analysis *analysis, const struct track *track,
					 const struct span *span)
{
	const struct holder *holder = &span->wait->holder;
	enum mechanism mechanism = span->sign ? span->sign->mechanism : MECHANISM_UNKNOWN;
	bool is_general = !span->sign || span->sign->traits & SIGN_GENERAL;

	if (span->socket)
		return mechanism_of_socket(span->socket);
	if (is_general && is_timer(analysis, holder))
		return MECHANISM_SLEEP;
	if (mechanism == MECHANISM_PEER && child_behind(analysis, track, span->wait))
		return MECHANISM_CHILD;
	if (!span->sign && was_woken_by_network(span))
		return MECHANISM_PEER;
	/* A poll is for a peer only if something is known to have answered. */
	return mechanism == MECHANISM_PEER && is_general && !holder->is_known ? MECHANISM_UNKNOWN
									      : mechanism;
}

/* Under a limit on memory, what is read back in is what was just thrown out. */
static void find_memory_limit(struct span *span, const struct track *track)
{
	bool is_reading_in = span->mechanism == MECHANISM_PAGE_FAULT;

	if (!is_reading_in && span->mechanism != MECHANISM_MEMORY_PRESSURE)
		return;

	const struct kept_note *limit = note_near(track, NOTE_MEMORY, span->range, PRESSURE_REACH);

	if (limit || !is_reading_in) {
		span->mechanism = MECHANISM_MEMORY_PRESSURE;
		span->note = limit;
	}
}

/*
 * A request that has arrived waits for no peer. If its server sleeps for want of work all the same,
 * the kernel is still bringing the news, or the server is not listening.
 */
static bool awaits_what_has_come(const struct cutter *cutter, const struct span *span)
{
	return cutter->leg->reason == LEG_QUEUED && span->mechanism == MECHANISM_PEER &&
	       !span->socket && span->sign && span->sign->traits & SIGN_FOR_WORK &&
	       (was_woken_by_network(span) ||
		span->range.end - cutter->leg->range.start < MILLISECOND);
}

static struct span span_of_wait(const struct cutter *cutter, const struct wait *wait,
				struct index_range range)
{
	const struct track *track = cutter->leg->track;
	struct span span = {
		range,	      range_length(range), .state = wait->state, .stack = wait->stack,
		.wait = wait, .note = wait->note};

	if (wait->state == STATE_RUNNABLE) {
		span.mechanism = wait->note ? MECHANISM_CPU_QUOTA : MECHANISM_CPU_CONTENTION;
		return span;
	}
	span.sign = cutter->analysis->readings[wait->stack].blocked;
	/* While a request is parked, the sockets that its loop awaits are those of others. */
	if (cutter->leg->reason != LEG_PARKED && (!span.sign || span.sign->traits & SIGN_SOCKET))
		span.socket = socket_behind(track, range);
	span.mechanism = mechanism_of_sleep(cutter->analysis, track, &span);
	if (awaits_what_has_come(cutter, &span))
		return (struct span){range, span.time, .state = STATE_BLOCKED,
				     .mechanism = MECHANISM_UNKNOWN, .sign = &not_yet_woken};
	find_memory_limit(&span, track);
	return span;
}

static struct span span_of_tick(const struct cutter *cutter, const struct tick *tick)
{
	u64 time = tick_time(cutter->analysis, tick) ?: tick->period;
	struct span span = {{.start = tick->time - 1, .end = tick->time},
			    time,
			    .stack = tick->stack,
			    .is_sample = true,
			    .sign = cutter->analysis->readings[tick->stack].running};

	/* A fault for fresh memory is the work of the function that touches it. */
	if (span.sign && (span.sign->mechanism != MECHANISM_PAGE_FAULT || span.sign->what))
		span.mechanism = span.sign->mechanism;
	find_memory_limit(&span, cutter->leg->track);
	return span;
}

static u64 unshared_time(const struct track *track, struct index_range range)
{
	return range_length(range) - track_shared_time(track, range);
}

/* What of TIME in GAP was not spent running, going by its samples. */
static u64 add_missing_time(const struct cutter *cutter, struct index_range gap, u64 time,
			    u64 sampled)
{
	const struct analysis *analysis = cutter->analysis;
	const struct stream *sampler = analysis->sampler;

	if (!analysis_has_waits(analysis) || !sampler || !stream_follows_cpu_time(sampler))
		return 0;

	u64 period = sampler->frequency		   ? SECOND / sampler->frequency
		     : stream_counts_time(sampler) ? sampler->period
						   : 0;

	if (sampled >= time / 2 || time - sampled < MAX(MISSING_SAMPLES * period, MILLISECOND))
		return 0;

	const struct kept_note *steal = note_near(cutter->leg->track, NOTE_STEAL, gap, MILLISECOND);
	bool is_stolen = steal && steal->amount >= (time - sampled) / 2;

	add_span(cutter,
		 (struct span){gap, time - sampled, .state = STATE_ON_CPU,
			       .mechanism = is_stolen ? MECHANISM_STEAL : MECHANISM_UNKNOWN});
	return time - sampled;
}

/* GAP lies between two waits, and SKIPPED of it went to short ones. Returns its time on a CPU. */
static u64 add_gap(const struct cutter *cutter, struct index_range gap, u64 skipped)
{
	const struct track *track = cutter->leg->track;
	u64 time = unshared_time(track, gap), sampled = 0;

	if (!time)
		return 0;
	ticks_each(tick, track, gap) {
		struct span span = span_of_tick(cutter, tick);

		if (!unshared_time(track, span.range))
			continue;
		sampled += span.time;
		add_span(cutter, span);
	}
	time -= MIN(skipped, time);
	return time - add_missing_time(cutter, gap, time, sampled);
}

static u64 add_all(const struct cutter *cutter, struct index_range range)
{
	const struct track *track = cutter->leg->track;
	struct index_range gap = range;
	u64 running = 0;

	waits_each(wait, track, range) {
		struct span span = span_of_wait(cutter, wait, range_overlap(wait->range, range));

		gap.end = span.range.start;

		u64 skipped = MIN(wait->skipped, range_length(gap));

		running += add_gap(cutter, gap, skipped);
		span.time = unshared_time(track, span.range) + skipped;
		add_span(cutter, span);
		gap.start = span.range.end;
	}
	gap.end = range.end;
	return running + add_gap(cutter, gap, 0);
}

/* Lets what the thread did in the middle of SLICE stand for all of it. */
static u64 add_pick(const struct cutter *cutter, struct index_range slice)
{
	const struct track *track = cutter->leg->track;
	u64 middle = slice.start + range_length(slice) / 2, time = unshared_time(track, slice);
	const struct wait *wait = track_wait_at(track, middle);
	struct span span = {slice, .mechanism = MECHANISM_UNKNOWN};

	if (wait) {
		span = span_of_wait(cutter, wait, range_overlap(wait->range, slice));
	} else {
		ticks_each(tick, track, slice) {
			span = span_of_tick(cutter, tick);
			if (tick->time >= middle ||
			    ticks_time(cutter->analysis, track, slice) > time / 4)
				break;
		}
	}
	span.time = time;
	add_span(cutter, span);
	return span.is_sample ? time : 0;
}

/* The sleep in which a thread spent most of RANGE, if it had nothing else to do; or NULL. */
static const struct wait *sleep_through(const struct track *track, struct index_range range)
{
	const struct wait *wait = track_wait_at(track, range.start + range_length(range) / 2);

	return wait && wait->state == STATE_BLOCKED ? wait : NULL;
}

static void add_socket_leg(const struct cutter *cutter)
{
	const struct leg *leg = cutter->leg;
	const struct wait *sleep = sleep_through(leg->track, leg->range);

	add_span(cutter,
		 (struct span){leg->range, range_length(leg->range), .state = STATE_BLOCKED,
			       .mechanism = mechanism_of_socket(leg->socket),
			       .stack = sleep ? sleep->stack : EMPTY_STACK,
			       .sign = sleep ? cutter->analysis->readings[sleep->stack].blocked
					     : NULL,
			       .socket = leg->socket});
}

static void add_parked_leg(const struct cutter *cutter)
{
	const struct leg *leg = cutter->leg;
	const struct span unknown = {.state = STATE_BLOCKED, .mechanism = MECHANISM_UNKNOWN};
	struct span span = unknown;

	if (leg->sleep)
		span = span_of_wait(cutter, leg->sleep, leg->sleep->range);
	/* What comes over the network then is most likely another request. */
	if (span.wait && was_woken_by_network(&span))
		span = unknown;
	span.range = leg->range;
	span.time = range_length(leg->range);
	add_span(cutter, span);
}

u64 spans_add(span_vector *spans, const struct analysis *analysis, const struct leg *leg,
	      size_t limit)
{
	struct cutter cutter = {spans, analysis, leg};
	u64 length = range_length(leg->range), running = 0;

	if (leg->reason == LEG_SOCKET) {
		add_socket_leg(&cutter);
	} else if (leg->reason == LEG_PARKED) {
		add_parked_leg(&cutter);
	} else if (track_count(&leg->track->ticks, leg->range) +
			   track_count(&leg->track->waits, leg->range) <=
		   limit) {
		running = add_all(&cutter, leg->range);
	} else {
		for (u64 step = length / limit + 1, at = 0; at < length;
		     at += MIN(step, length - at))
			running += add_pick(&cutter,
					    (struct index_range){.start = leg->range.start + at,
								 .end = leg->range.start + at +
									MIN(step, length - at)});
	}
	return running;
}

struct span span_of_queue(const struct leg *leg)
{
	return (struct span){leg->range,    range_length(leg->range), leg->track,
			     STATE_BLOCKED, MECHANISM_QUEUE,	      .is_queued = true};
}

u32 span_function(const struct analysis *analysis, const struct span *span)
{
	return span->state == STATE_BLOCKED ? analysis->readings[span->stack].waiter
					    : lexicon_site(&analysis->lexicon, span->stack);
}

u64 span_kind(const struct analysis *analysis, const struct span *span)
{
	const struct kept_socket_wait *socket = span->socket;
	u32 place = 0;

	/* A client's port says nothing, but a callee is known by its address. */
	if (socket)
		place = socket->kind == WAIT_CALL ? socket->port ?: (uintptr_t)socket->address
						  : socket->kind;
	else if (span->mechanism != MECHANISM_CODE && !mechanisms[span->mechanism].is_anywhere)
		place = span_function(analysis, span);
	return key_of(span->mechanism << 1 | !!socket, place);
}

/* Spans on a CPU have no range of their own, so each gets the time up to the next. */
static void add_in_turn(span_vector *path, const struct analysis *analysis, struct span span)
{
	struct span *last = path->count ? vector_last(path) : NULL;

	span.time = range_length(span.range);
	if (!span.time)
		return;
	if (last && last->track == span.track && last->is_queued == span.is_queued &&
	    span_kind(analysis, last) == span_kind(analysis, &span) &&
	    (span.mechanism != MECHANISM_CODE || span.stack == EMPTY_STACK ||
	     last->stack == EMPTY_STACK ||
	     span_function(analysis, last) == span_function(analysis, &span))) {
		last->range.end = span.range.end;
		last->time += span.time;
		last->stack = last->stack ?: span.stack;
	} else {
		vector_push(path, span);
	}
}

static void coarsen(span_vector *path, u64 least)
{
	struct span *last = NULL;
	u64 longest = 0;

	vector_each(span, path) {
		if (!last || span->time >= least || last->time >= least) {
			last = last ? last + 1 : path->items;
			*last = *span;
			longest = span->time;
			continue;
		}

		struct index_range both = {.start = last->range.start, .end = span->range.end};

		if (span->time > longest)
			*last = *span;
		longest = MAX(longest, span->time);
		last->range = both;
		last->time = range_length(both);
	}
	path->count = last ? last - path->items + 1 : 0;
}

span_vector spans_of_window(const struct analysis *analysis, const struct kept_window *window,
			    size_t parts)
{
	SCOPED(vector_deinit) leg_vector legs = path_of(analysis, window);
	span_vector path = {};

	vector_each(leg, &legs) {
		SCOPED(vector_deinit) span_vector spans = {};
		struct span between = {.range.end = leg->range.start,
				       .track = leg->track,
				       .is_queued = leg->reason == LEG_QUEUED};

		if (!analysis_has_waits(analysis))
			between.mechanism = MECHANISM_UNKNOWN;
		spans_add(&spans, analysis, leg, WINDOW_SPANS);
		vector_each(span, &spans) {
			between.range.start = between.range.end;
			between.range.end = MAX(span->range.start, between.range.start);
			if (span->is_sample)
				between.range.end =
					MAX(span->range.end - MIN(span->time, span->range.end),
					    between.range.start);
			add_in_turn(&path, analysis, between);
			span->range.start = between.range.end;
			add_in_turn(&path, analysis, *span);
			between.range.end = MAX(span->range.end, between.range.end);
		}
		between.range =
			(struct index_range){.start = between.range.end, .end = leg->range.end};
		add_in_turn(&path, analysis, between);
	}
	coarsen(&path, range_length(window->range) / parts);
	return path;
}

u64 spans_time(const span_vector *spans)
{
	u64 time = 0;

	vector_each(span, spans)
		time += span->time;
	return time;
}
