/*
 * A window as a path: which thread had its fate in hand, from when to when, and why. The legs
 * follow each other without a gap. Everything that tells where a window's time went reads this.
 */
#pragma once

#include "analysis/analysis.h"

enum leg_reason {
	LEG_SERVED, /* the thread's time is the window's */
	LEG_QUEUED, /* the window waited for the thread, which had other things to do */
	LEG_SOCKET, /* it waited for a socket, whatever the thread did meanwhile */
	LEG_PARKED, /* it waited for something else, while the thread served others */
};

struct leg {
	struct index_range range;
	enum leg_reason reason;
	const struct track *track;
	const struct kept_socket_wait *socket; /* of such a leg */
	const struct wait *sleep;	       /* that ended a parked one, or NULL if none did */
};

typedef VECTOR(struct leg) leg_vector;

leg_vector path_of(const struct analysis *analysis, const struct kept_window *window);

/* The track of a holder that is a task in scope, or NULL. */
const struct track *holder_track(const struct analysis *analysis, const struct holder *holder);
/* Whether they are threads of one process. */
bool are_colleagues(const struct analysis *analysis, const struct track *one,
		    const struct track *other);
/* Another thread of its process, if that ended the sleep; or NULL. */
const struct track *colleague_behind(const struct analysis *analysis, const struct track *track,
				     const struct wait *sleep);
/* A child of the sleeper's process, if that or one of its own ended the wait; or NULL. */
const struct track *child_behind(const struct analysis *analysis, const struct track *track,
				 const struct wait *wait);
/* The thread that ended a window with a key of its own, unless that began it too; or NULL. */
const struct track *window_handed_to(const struct analysis *analysis,
				     const struct kept_window *window);
