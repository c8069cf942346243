/* What an event loop had others do for a request, while it went on serving others. */
#pragma once

#include "analysis/path.h"

/* Gives each track of a finished timeline its hand-offs. */
void errands_index(struct analysis *analysis);

/*
 * The workers' legs in their order, or none. The first errand is handed off within BEGIN, each
 * further one as the last is done, and the last is done just before END. Work that fits at both
 * ends is no other request's.
 */
leg_vector errands_between(const struct analysis *analysis, const struct track *loop,
			   struct index_range begin, u64 end);

/*
 * The same if they fit only at the beginning and are done before END. These may also be calls to
 * peers, and children.
 */
leg_vector errands_from(const struct analysis *analysis, const struct track *loop,
			struct index_range begin, u64 end);
/* When the loop went on from one of those. */
u64 errand_heard(const struct leg *errand);

/*
 * The leg of a worker or a child that ended the loop's SLEEP, from when the loop called on it. If
 * that is not known, as of a timer, it starts at 0.
 */
struct leg errand_behind(const struct analysis *analysis, const struct track *loop,
			 const struct wait *sleep);

/* Whether a call or child from after SINCE, or a worker's errand, takes most of RANGE. */
bool errand_could_fill(const struct analysis *analysis, const struct track *loop, u64 since,
		       struct index_range range);
