/*
 * Whatever might be wanted is written at once, so that a kill loses none of it. When an epoch is
 * over, thinning rewrites its file with what the verdicts keep. Where a kept window began in an
 * earlier epoch, its first events are copied from that epoch's file, so each part stands alone.
 *
 * All that thinning needs is handed over with the epoch, so it can run on another thread.
 */
#pragma once

#include "event/epoch.h"
#include "perfdata/stored.h"
#include "retain/judge.h"

/* The windows of one name that ended in one epoch. */
struct judged_set {
	const char *name; /* borrowed */
	enum window_keying keying;
	u64 end; /* of the epoch; ~0 until that is known */
	struct judge judge;
	struct histogram_counts durations;
	u64 accepted[GROUP_COUNT];
};

void judged_set_free(struct judged_set *set);

/* What thinning has changed, over all epochs. It is for the thread that thins until that ends. */
struct thinning_tally {
	u64 parts;
	s64 *events; /* for each stream of the run, by its index */
	struct set_tally {
		s64 kept[GROUP_COUNT];
		u64 slow;      /* whether kept or not, to the nearest bucket */
		u64 threshold; /* the latest */
	} sets[WINDOW_SETS_MAX];
};

struct thinning {
	const struct window_plan *plan;
	const struct recording *run; /* for its streams: a file does not say which are ungated */
	struct thinning_tally *tally;
	VECTOR(struct judged_set *) sets;
};

void thinning_free(struct thinning *thinning);

/* An epoch's file as it was first written. */
struct unthinned {
	struct stored_part *part;
	u64 end; /* of the epoch */
};

/* How long before the start of an epoch the events that it keeps can lie. */
u64 thinning_reach(const struct thinning *thinning);

/*
 * The last of the COUNT FILES is that of EPOCH, and the others lead up to it. *THINNED takes its
 * place, or stays NULL if there is nothing to change. On failure the old file stays.
 */
struct error *thinning_run(const struct epoch *epoch, const struct unthinned *files, size_t count,
			   struct stored_part **thinned);
