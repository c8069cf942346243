#include "analysis/retries.h"

#include "analysis/path.h"
#include "base/clock.h"

#define BREAK_MAX MILLISECOND /* between two attempts */

static bool has_timed_out(const struct wait *wait)
{
	return holder_is_interrupt(&wait->holder, TIMER_NAME);
}

/* Whether the thread did nothing of note BETWEEN two waits, such as ending a window. */
static bool is_no_break(const struct track *track, struct index_range between)
{
	return range_length(between) <= BREAK_MAX && !track_count(&track->windows, between) &&
	       !track_count(&track->ends, between);
}

/* Whether the thread started or woke OTHER only after TIME, and so cannot have awaited it then. */
static bool was_called_later(const struct analysis *analysis, const struct track *track,
			     const struct track *other, u64 time)
{
	const struct wait *wait = track_wait_at(other, time);

	return other->born > time || (wait && wait->state == STATE_BLOCKED &&
				      holder_track(analysis, &wait->holder) == track);
}

static bool is_retry(const struct analysis *analysis, const struct track *track,
		     const struct wait *attempt, const struct wait *next)
{
	const struct stack_signs *place = &analysis->readings[attempt->stack];
	const struct track *holder = holder_track(analysis, &next->holder);

	if (!has_timed_out(attempt) || analysis->readings[next->stack].blocked != place->blocked ||
	    analysis->readings[next->stack].waiter != place->waiter)
		return false;
	if (holder && was_called_later(analysis, track, holder,
				       attempt->range.start + range_length(attempt->range) / 2))
		return false;
	/* An event loop waits for everything in one place, and sockets tell of their own waits. */
	return !place->blocked || !(place->blocked->traits & SIGN_FOR_WORK) ||
	       colleague_behind(analysis, track, next) || child_behind(analysis, track, next);
}

static void join_on_track(const struct analysis *analysis, struct track *track)
{
	const struct wait *next = NULL;
	u64 resumed = 0;

	for (size_t i = track->waits.count; i--; resumed = track->waits.items[i].range.start) {
		struct wait *wait = &track->waits.items[i];

		if (next && !is_no_break(track, (struct index_range){.start = wait->range.end,
								     .end = resumed}))
			next = NULL;
		if (wait->state != STATE_BLOCKED)
			continue;
		if (next && is_retry(analysis, track, wait, next)) {
			wait->holder = next->holder;
			wait->is_retried = true;
		}
		next = wait->holder.is_known && !has_timed_out(wait) && wait->stack != EMPTY_STACK
			       ? wait
			       : NULL;
	}
}

void retries_join(struct analysis *analysis)
{
	vector_each(track, &analysis->timeline.tracks)
		join_on_track(analysis, *track);
}
