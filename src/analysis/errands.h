/* What an event loop had its pool do for a request, while it went on serving others. */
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

/* When LOOP last gave WORKER something to do within RANGE; if it never did, RANGE's start. */
u64 last_errand_start(const struct track *loop, const struct track *worker,
		      struct index_range range);
