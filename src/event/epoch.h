/*
 * A run is a series of epochs: one, unless --switch-output divides it. Each has its own totals,
 * thresholds and baseline, and becomes one file. A window belongs to the epoch in which it ends.
 */
#pragma once

#include "event/recording.h"

/* When an epoch ends. Zeroed, the run is one. */
struct switching {
	u64 size; /* of its file */
	u64 interval;
	bool on_trigger;
};

static inline bool switching_is_on(const struct switching *switching)
{
	return switching->size || switching->interval || switching->on_trigger;
}

struct epoch {
	u64 number;	/* from 1 */
	u64 start, end; /* it has the events after `start`, up to and including `end` */
	bool is_last;

	/* A sink may take these two, once the sinks after it have seen them. */
	struct recording *results; /* has only histograms and totals, of this epoch alone */
	struct thinning *thinning; /* see retain/thinning.h; NULL if the file is final as it is */
};

/* Totals of a part of a divided run. */
#define EPOCH_NUMBER "epoch number"
#define EPOCH_START "epoch start"
#define EPOCH_END "epoch end"
#define EPOCH_LOST "lost" /* events */

/*
 * A recording with what was counted from EARLIER to LATER, and nothing else. EARLIER may be NULL.
 */
struct recording *results_between(const struct recording *earlier, const struct recording *later);
/* Makes the histograms and totals of INTO cover those of MORE as well. */
void results_add(struct recording *into, const struct recording *more);
