/* A path is built backwards, from the thread that ended the window to whatever it went on from. */
#include "analysis/path.h"

#include "analysis/errands.h"
#include "base/clock.h"

/* Bounds on the work for one window. */
#define HAND_OFFS_MAX 8
#define SOCKET_WAITS_MAX 4096
#define WAITS_SEARCHED 256
#define GENERATIONS 4

/* Events that are this close may be one and the same. */
#define INSTANT (50 * MICROSECOND)
#define LONG_SLEEP MILLISECOND
/* An event loop takes no longer from its waking to the next thing that it asks for. */
#define RESUMING_MAX (3 * MILLISECOND)

struct builder {
	const struct analysis *analysis;
	const struct kept_window *window;
	leg_vector legs;	       /* the latest first */
	const struct track *busy_loop; /* that serves others in the time at hand; or NULL */
};

const struct track *holder_track(const struct analysis *analysis, const struct holder *holder)
{
	if (!holder->is_known || holder->kind != CAUSE_TASK)
		return NULL;
	return timeline_find(&analysis->timeline,
			     lexicon_thread(&analysis->lexicon, holder->thread)->tid);
}

bool are_colleagues(const struct analysis *analysis, const struct track *one,
		    const struct track *other)
{
	return lexicon_thread(&analysis->lexicon, one->thread)->pid ==
	       lexicon_thread(&analysis->lexicon, other->thread)->pid;
}

const struct track *child_behind(const struct analysis *analysis, const struct track *track,
				 const struct wait *wait)
{
	const struct track *waker = holder_track(analysis, &wait->holder);

	for (int generation = 0; generation < GENERATIONS && waker && waker->born; generation++) {
		const struct track *parent = timeline_find(&analysis->timeline, waker->parent);

		if (are_colleagues(analysis, waker, track))
			break;
		if (parent && are_colleagues(analysis, parent, track))
			return waker;
		waker = parent;
	}
	return NULL;
}

const struct track *window_handed_to(const struct analysis *analysis,
				     const struct kept_window *window)
{
	const struct track *ender = timeline_find(&analysis->timeline, window->end_tid);
	bool can_move = window->keying == KEYED_BY_VALUE && window->binding != BOUND_TO_GOROUTINE;

	return can_move && window->end_tid && ender != window->track ? ender : NULL;
}

static void add_leg(struct builder *builder, struct leg leg)
{
	leg.range = range_overlap(leg.range, builder->window->range);
	if (range_length(leg.range))
		vector_push(&builder->legs, leg);
}

static struct index_range from_to(u64 start, u64 end)
{
	return (struct index_range){.start = start, .end = end};
}

static u32 traits_of(const struct builder *builder, const struct wait *wait)
{
	const struct sign *sign = builder->analysis->readings[wait->stack].blocked;

	if (wait->state != STATE_BLOCKED)
		return 0;
	return sign ? sign->traits : SIGN_GENERAL;
}

/* The latest sleep for want of work that ends in RANGE and lasts at least so long; or NULL. */
static const struct wait *last_idle_sleep(const struct builder *builder, const struct track *track,
					  struct index_range range, u64 least)
{
	size_t end =
		first_after(track->waits.items, track->waits.count, sizeof(struct wait), range.end);

	for (size_t i = end; i && end - i < WAITS_SEARCHED; i--) {
		const struct wait *wait = &track->waits.items[i - 1];

		if (wait->range.end <= range.start)
			break;
		if (traits_of(builder, wait) & SIGN_FOR_WORK && range_length(wait->range) >= least)
			return wait;
	}
	return NULL;
}

const struct track *colleague_behind(const struct analysis *analysis, const struct track *track,
				     const struct wait *sleep)
{
	const struct track *waker = holder_track(analysis, &sleep->holder);

	return waker && are_colleagues(analysis, waker, track) ? waker : NULL;
}

/* Whether the thread did no more than wake up between the end of SLEEP and TIME. */
static bool is_last_sleep(const struct track *track, const struct wait *sleep, u64 time)
{
	struct index_range rest = from_to(sleep->range.end, time);

	return range_length(rest) - track_wait_time(track, STATE_RUNNABLE, rest) < LONG_SLEEP;
}

/*
 * When the thread was handed the work, if that was within RANGE, and by whom: it was born then, or
 * it woke from a sleep that had begun before there was any.
 */
static u64 find_hand_off(const struct builder *builder, const struct leg *leg,
			 const struct track **giver)
{
	const struct track *track = leg->track;
	const struct wait *sleep = track_wait_at(track, leg->range.start);

	if (track->born > leg->range.start && track->born <= leg->range.end) {
		*giver = timeline_find(&builder->analysis->timeline, track->parent);
		return track->born;
	}
	if (!sleep || sleep->state != STATE_BLOCKED || sleep->range.end > leg->range.end ||
	    child_behind(builder->analysis, track, sleep))
		return 0;
	*giver = holder_track(builder->analysis, &sleep->holder);
	if (leg->reason == LEG_SERVED)
		return track == builder->window->track ? 0 : sleep->range.end;

	/* A thread for which the window queues may well be waiting on behalf of an earlier one. */
	bool is_idle = traits_of(builder, sleep) & SIGN_GENERAL &&
		       is_last_sleep(track, sleep, leg->range.end);

	return is_idle && *giver ? sleep->range.end : 0;
}

/* When a worker that was busy as the window reached it had finished the last of the others. */
static u64 find_turn(const struct builder *builder, const struct leg *leg)
{
	const moment_vector *ends = &leg->track->ends;
	size_t place = first_after(ends->items, ends->count, sizeof(*ends->items), leg->range.end);

	if (leg->reason != LEG_SERVED || leg->track == builder->window->track)
		return 0;
	if (place && ends->items[place - 1].window == builder->window)
		place--;
	return place && ends->items[place - 1].time > leg->range.start ? ends->items[place - 1].time
								       : 0;
}

/* Adds a thread's time, less what belongs to those who handed it work or did work for it. */
static void add_time(struct builder *builder, struct leg leg, int hand_offs)
{
	if (leg.track == builder->busy_loop) {
		add_leg(builder, (struct leg){leg.range, LEG_PARKED, leg.track});
		return;
	}

	bool is_request = builder->window->binding == BOUND_TO_CONNECTION;
	const struct track *giver = NULL;
	u64 handed = hand_offs < HAND_OFFS_MAX ? find_hand_off(builder, &leg, &giver) : 0;
	u64 turn = find_turn(builder, &leg);
	struct index_range rest = from_to(MAX(MAX(handed, turn), leg.range.start), leg.range.end);

	/* An event loop that a pool wakes has been waiting for the pool. */
	for (struct index_range searched = rest; is_request && hand_offs < HAND_OFFS_MAX;) {
		const struct wait *sleep =
			last_idle_sleep(builder, leg.track, searched, LONG_SLEEP);

		if (!sleep)
			break;

		const struct track *worker = colleague_behind(builder->analysis, leg.track, sleep);

		searched.end = MAX(sleep->range.start, searched.start);
		if (!worker)
			continue;
		add_leg(builder,
			(struct leg){from_to(sleep->range.end, rest.end), leg.reason, leg.track});
		add_time(builder,
			 (struct leg){from_to(searched.end, sleep->range.end), leg.reason, worker},
			 ++hand_offs);
		rest.end = searched.end;
	}
	add_leg(builder, (struct leg){rest, leg.reason, leg.track});

	struct index_range before = from_to(leg.range.start, rest.start);

	if (turn > handed)
		add_leg(builder, (struct leg){before, LEG_QUEUED, leg.track});
	else if (handed)
		add_time(builder, (struct leg){before, leg.reason, giver ?: builder->window->track},
			 hand_offs + 1);
}

/*
 * When an event loop turned from the request to others: at its first sleep, as it read one that had
 * been kept waiting, or else as it read any. With no sign at all, none that it served was held up.
 */
static u64 find_parking(const struct builder *builder, const struct track *track,
			struct index_range range)
{
	u64 parked = range.end;
	size_t tried = 0;

	track_each(wait, &track->waits, range.start,
		   wait->range.start < range.end && tried++ < WAITS_SEARCHED)
		if (traits_of(builder, wait) & SIGN_FOR_WORK)
			parked = MIN(parked, MAX(wait->range.start, range.start));
	track_each(read, &track->reads, range.start, true) {
		if (read->window->queued >= (read->time - range.start) / 2 &&
		    read->window->range.start <= range.end)
			return parked < range.end ? MIN(parked, read->time) : read->time;
		break;
	}
	if (builder->window->turned)
		parked = MIN(parked, MAX(builder->window->turned, range.start));
	return parked < range.end ? parked : range.start;
}

/* Adds RANGE from its first errand on, if it had any. Returns where the rest of it ends. */
static u64 add_errands(struct builder *builder, const struct track *loop, struct index_range range)
{
	u64 parked = MAX(find_parking(builder, loop, range), range.start + LONG_SLEEP);
	SCOPED(vector_deinit)
	leg_vector errands =
		errands_between(builder->analysis, loop, from_to(range.start, parked), range.end);

	for (size_t i = errands.count; i--; range.end = errands.items[i].range.start) {
		struct leg errand = errands.items[i];
		u64 turned =
			i + 1 < errands.count
				? range.end
				: MAX(errand.range.end, MIN(builder->window->overtaken, range.end));

		add_leg(builder, (struct leg){from_to(turned, range.end), LEG_SERVED, loop});
		add_leg(builder, (struct leg){from_to(errand.range.end, turned), LEG_PARKED, loop});
		add_leg(builder, errand);
	}
	return range.end;
}

/* The sleep from which the loop went on with the request, to reach TIME; or NULL. */
static const struct wait *sleep_before(const struct builder *builder, const struct track *loop,
				       u64 time)
{
	u64 overtaken = builder->window->overtaken;
	u64 since = overtaken < time ? overtaken + INSTANT : time - MIN(time, RESUMING_MAX);

	return last_idle_sleep(builder, loop, from_to(since, time), 0);
}

static void add_errand(struct builder *builder, struct leg errand)
{
	if (errand.reason == LEG_SERVED)
		add_time(builder, errand, 1);
	else
		add_leg(builder, errand);
}

/* Goes back through RANGE by who woke the loop, as far as each says when it was called on. */
static void add_last_errands(struct builder *builder, const struct track *loop,
			     struct index_range range)
{
	for (int count = 0; range_length(range); count++) {
		const struct wait *sleep =
			count < HAND_OFFS_MAX ? sleep_before(builder, loop, range.end) : NULL;
		struct leg errand = {range, LEG_PARKED, loop};

		if (sleep && sleep->range.end > range.start)
			errand = errand_behind(builder->analysis, loop, sleep);
		/* A timer may have been set at any time, and so after something longer. */
		if (errand.sleep && !errand.range.start &&
		    errand_could_fill(builder->analysis, loop, builder->window->range.start, range))
			errand.sleep = NULL;
		errand.range =
			from_to(MIN(MAX(errand.range.start, range.start), range.end), range.end);
		add_errand(builder, errand);
		range.end = errand.range.start;
	}
}

/* The same where no one trail fills RANGE: what fits its beginning, and what fits its end. */
static u64 add_parking(struct builder *builder, const struct track *loop, struct index_range range)
{
	const struct kept_window *window = builder->window;
	const struct wait *sleep = sleep_before(builder, loop, range.end);
	struct index_range parked =
		from_to(range.start, sleep ? sleep->range.end : MIN(window->overtaken, range.end));

	parked.start = find_parking(builder, loop, parked);
	if (!range_length(parked))
		return range.end;

	u64 turned = MAX(parked.start, MIN(window->turned, range.start + RESUMING_MAX));
	SCOPED(vector_deinit)
	leg_vector first =
		errands_from(builder->analysis, loop, from_to(range.start, turned), parked.end);

	add_leg(builder, (struct leg){from_to(parked.end, range.end), LEG_SERVED, loop});
	builder->busy_loop = loop;
	if (first.count) {
		parked.start = errand_heard(vector_last(&first));
		parked.start = MIN(find_parking(builder, loop, parked), parked.end);
	}
	add_last_errands(builder, loop, parked);
	for (size_t i = first.count; i--; parked.start = first.items[i].range.start) {
		add_leg(builder, (struct leg){from_to(first.items[i].range.end, parked.start),
					      LEG_SERVED, loop});
		add_errand(builder, first.items[i]);
	}
	builder->busy_loop = NULL;
	return parked.start;
}

/* Only the last reply that overtook a request is known, and the first read that did. */
static bool was_overtaken_in(const struct kept_window *window, struct index_range range)
{
	return window->overtaken > range.start &&
	       (window->overtaken < range.end || (window->turned && window->turned < range.end));
}

/* The part of a request between two waits for sockets, in which it may have been overtaken. */
static void add_service(struct builder *builder, const struct track *track,
			struct index_range range)
{
	if (was_overtaken_in(builder->window, range)) {
		u64 end = add_errands(builder, track, range);

		range.end = end < range.end ? end : add_parking(builder, track, range);
	}
	add_time(builder, (struct leg){range, LEG_SERVED, track}, 0);
}

static void add_request(struct builder *builder, const struct track *track)
{
	const struct kept_window *window = builder->window;
	struct index_range left = from_to(window->range.start + window->queued, window->range.end);
	u64 after = window->after;

	for (int count = 0; after && count < SOCKET_WAITS_MAX; count++) {
		const struct kept_socket_wait *socket =
			table_get(&builder->analysis->timeline.sockets, after);

		if (!socket || socket->kind == WAIT_IDLE ||
		    socket->range.start + INSTANT < left.start ||
		    socket->range.end > left.end + INSTANT)
			break;

		struct index_range waited = range_overlap(socket->range, left);

		if (!range_length(waited))
			break;
		add_service(builder, track, from_to(waited.end, left.end));
		track = socket->track;
		add_leg(builder, (struct leg){waited, LEG_SOCKET, track, socket});
		left.end = waited.start;
		after = socket->after;
	}
	add_service(builder, track, left);
	add_time(builder,
		 (struct leg){from_to(window->range.start, left.start), LEG_QUEUED, window->track},
		 0);
}

leg_vector path_of(const struct analysis *analysis, const struct kept_window *window)
{
	struct builder builder = {analysis, window};
	const struct track *ender = window_handed_to(analysis, window) ?: window->track;

	if (window->binding == BOUND_TO_CONNECTION)
		add_request(&builder, ender);
	else if (ender != window->track)
		add_time(&builder, (struct leg){window->range, LEG_SERVED, ender}, 0);
	else
		add_leg(&builder, (struct leg){window->range, LEG_SERVED, ender});

	for (size_t i = 0, count = builder.legs.count; i < count / 2; i++) {
		struct leg other = builder.legs.items[count - 1 - i];

		builder.legs.items[count - 1 - i] = builder.legs.items[i];
		builder.legs.items[i] = other;
	}
	return builder.legs;
}
