/* Finds who made a thread wait, and what that task was doing meanwhile. */
#pragma once

#include "analysis/segments.h"

struct culprit {
	/* Its stack is what the task mostly did during the waits, or else where it ended them. */
	struct holder holder;
	bool was_seen; /* during the waits */
	enum thread_state state;
	u32 function; /* the innermost that covers most of what it did; or NO_FUNCTION */
	double share; /* of the time waited */
};

/*
 * The one behind most of WAITS. A waker that spent most of a wait asleep itself, as the threads in
 * a queue for a lock do, passes the blame on to the task that woke it. Threads of one name count
 * as one, since a pool takes turns.
 */
struct culprit blame(const struct analysis *analysis, const struct segment *waits, size_t count);
