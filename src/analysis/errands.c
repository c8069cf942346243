#include "analysis/errands.h"

#include "base/clock.h"

/* From the last sign of an errand until the loop goes on from it. Samples are 2 ms apart. */
#define PAUSE_MAX (6 * MILLISECOND)
/* So many errands in a row are no chance, and a longer pause does not end their trail. */
#define LONG_TRAIL 8
#define LONG_PAUSE_MAX (20 * MILLISECOND)
/* What the loop begins so soon after an errand follows from that. */
#define AT_ONCE MILLISECOND

/* Bounds on the work for one window. */
#define BEGINNINGS_TRIED 4
#define ERRANDS_MAX 1024
#define FIRST_ERRANDS_MAX 8
#define WAITS_SEARCHED 4096
#define HAND_OFFS_SEARCHED 256

/* The thread that gave the sleeper work by ending this wait, or NULL. */
static const struct track *giver_of(const struct analysis *analysis, const struct track *sleeper,
				    const struct wait *wait)
{
	const struct sign *sign = analysis->readings[wait->stack].blocked;

	if (wait->state != STATE_BLOCKED || (sign && !(sign->traits & SIGN_GENERAL)))
		return NULL;
	return colleague_behind(analysis, sleeper, wait);
}

static int by_time(const void *left, const void *right)
{
	return COMPARE(((const struct hand_off *)left)->time,
		       ((const struct hand_off *)right)->time);
}

static void add_hand_off(const struct track *giver, u64 time, const struct track *worker)
{
	vector_push(&((struct track *)giver)->hand_offs, {time, worker});
}

void errands_index(struct analysis *analysis)
{
	vector_each(worker, &analysis->timeline.tracks) {
		const struct track *parent = timeline_find(&analysis->timeline, (*worker)->parent);

		if ((*worker)->born && parent && are_colleagues(analysis, parent, *worker))
			add_hand_off(parent, (*worker)->born, *worker);
		vector_each(wait, &(*worker)->waits) {
			const struct track *giver = giver_of(analysis, *worker, wait);

			if (giver)
				add_hand_off(giver, wait->range.end, *worker);
		}
	}
	vector_each(giver, &analysis->timeline.tracks)
		vector_sort(&(*giver)->hand_offs, by_time);
}

/* When the worker went back to sleep for want of work, or else when it was last seen before END. */
static u64 end_of_errand(const struct analysis *analysis, const struct track *loop,
			 const struct hand_off *hand_off, u64 end)
{
	const struct track *worker = hand_off->worker;
	size_t tried = 0, ticks = first_after(worker->ticks.items, worker->ticks.count,
					      sizeof(struct tick), end);
	u64 seen = MAX(hand_off->time, ticks ? worker->ticks.items[ticks - 1].time : 0);

	track_each(wait, &worker->waits, hand_off->time,
		   wait->range.start < end && tried++ < WAITS_SEARCHED) {
		if (giver_of(analysis, worker, wait) == loop)
			return wait->range.start;
		seen = MAX(seen, MIN(wait->range.end, end));
	}
	return seen;
}

/* Whether the loop, which may have had to wait for a CPU, went on at TIME from what was DONE. */
static bool follows(const struct track *loop, const leg_vector *trail, u64 done, u64 time)
{
	struct index_range pause = {.start = done, .end = time};

	return range_length(pause) - track_wait_time(loop, STATE_RUNNABLE, pause) <=
	       (trail->count < LONG_TRAIL ? PAUSE_MAX : LONG_PAUSE_MAX);
}

/* Returns whether they last until END, and fill most of the time. */
static bool add_errands(leg_vector *legs, const struct analysis *analysis, const struct track *loop,
			const struct hand_off *first, u64 end)
{
	u64 done = first->time, worked = 0;

	track_each(next, &loop->hand_offs, first->time - 1,
		   next->time < end && legs->count < ERRANDS_MAX) {
		/* A worker may tell of its errand's end a moment before it goes back to sleep. */
		if (next->time + MILLISECOND / 4 < done)
			continue;
		if (!follows(loop, legs, done, next->time))
			break;

		u64 start = MAX(next->time, done);

		done = MAX(end_of_errand(analysis, loop, next, end), start);
		worked += done - start;
		vector_push(legs, {{.start = start, .end = done}, LEG_SERVED, next->worker});
	}
	return follows(loop, legs, done, end) && worked > (end - first->time) / 2;
}

leg_vector errands_between(const struct analysis *analysis, const struct track *loop,
			   struct index_range begin, u64 end)
{
	leg_vector legs = {};
	size_t tried = 0;

	track_each(first, &loop->hand_offs, begin.start,
		   first->time <= MIN(begin.end, end) && tried++ < BEGINNINGS_TRIED) {
		if (add_errands(&legs, analysis, loop, first, end))
			break;
		legs.count = 0;
	}
	return legs;
}

/* When the loop last gave the worker something to do before END, or 0. */
static u64 last_errand_start(const struct track *loop, const struct track *worker, u64 end)
{
	const struct hand_off *all = loop->hand_offs.items;
	size_t count = first_after(all, loop->hand_offs.count, sizeof(*all), end - 1);

	for (size_t i = count; i && count - i < HAND_OFFS_SEARCHED; i--)
		if (all[i - 1].worker == worker)
			return all[i - 1].time;
	return 0;
}

struct leg errand_behind(const struct analysis *analysis, const struct track *loop,
			 const struct wait *sleep)
{
	const struct track *worker = colleague_behind(analysis, loop, sleep);
	u64 end = sleep->range.end;

	if (worker)
		return (struct leg){{.start = last_errand_start(loop, worker, end), .end = end},
				    LEG_SERVED,
				    worker};

	const struct track *child = child_behind(analysis, loop, sleep);

	return (struct leg){
		{.start = child ? child->born : 0, .end = end}, LEG_PARKED, loop, .sleep = sleep};
}

/* Of two that begin within BEGIN, the one that does so first. A child may wake the loop twice. */
static void prefer_first(struct leg *best, struct leg other, struct index_range begin)
{
	if (other.range.start >= begin.start && other.range.start <= begin.end &&
	    range_length(other.range) && (!best->track || other.range.start <= best->range.start))
		*best = other;
}

/* A call that follows from the reply to another says so. */
static struct leg next_errand(const struct analysis *analysis, const struct track *loop,
			      const struct kept_socket_wait *last, struct index_range begin,
			      u64 end)
{
	struct leg best = {};
	size_t sockets = 0, waits = 0;

	track_each(call, &loop->sockets, begin.start,
		   call->range.end <= end && sockets++ < WAITS_SEARCHED)
		if (call->kind == WAIT_CALL && call->after == (last ? last->read : 0))
			prefer_first(&best, (struct leg){call->range, LEG_SOCKET, loop, call},
				     begin);
	track_each(wait, &loop->waits, begin.start,
		   wait->range.end <= end && waits++ < WAITS_SEARCHED)
		if (wait->state == STATE_BLOCKED)
			prefer_first(&best, errand_behind(analysis, loop, wait), begin);
	/* A worker that never answers may be the runtime's own. Its time is put down to nothing. */
	track_each(next, &loop->hand_offs, begin.start, !best.track && next->time <= begin.end)
		prefer_first(&best,
			     (struct leg){{.start = next->time,
					   .end = end_of_errand(analysis, loop, next, end)},
					  LEG_PARKED,
					  loop},
			     begin);
	return best;
}

u64 errand_heard(const struct leg *errand)
{
	return errand->socket ? errand->socket->read : errand->range.end;
}

leg_vector errands_from(const struct analysis *analysis, const struct track *loop,
			struct index_range begin, u64 end)
{
	leg_vector legs = {};

	for (struct leg leg = {}; legs.count < FIRST_ERRANDS_MAX;) {
		leg = next_errand(analysis, loop, leg.socket, begin, end);
		if (!leg.track)
			break;
		vector_push(&legs, leg);
		begin.start = leg.range.end;
		begin.end = errand_heard(&leg) + AT_ONCE;
	}
	return legs;
}

bool errand_could_fill(const struct analysis *analysis, const struct track *loop, u64 since,
		       struct index_range range)
{
	u64 half = range_length(range) / 2;
	size_t sockets = 0, children = 0, hand_offs = 0;

	track_each(call, &loop->sockets, range.start + half,
		   call->range.end <= range.end && sockets++ < WAITS_SEARCHED)
		if (call->kind == WAIT_CALL && call->range.start >= since &&
		    range_length(range_overlap(call->range, range)) > half)
			return true;
	/* A child that ends while the loop is busy wakes nobody. */
	track_each(life, &loop->children, range.start + half,
		   life->end <= range.end && children++ < WAITS_SEARCHED)
		if (life->start >= since && range_length(range_overlap(*life, range)) > half)
			return true;
	track_each(next, &loop->hand_offs, range.start,
		   next->time < range.start + half && hand_offs++ < HAND_OFFS_SEARCHED)
		if (end_of_errand(analysis, loop, next, range.end) > next->time + half)
			return true;
	return false;
}
