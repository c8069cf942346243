/* For the windows of each name: the slow ones against the baseline, and what follows from that. */
#pragma once

#include "analysis/suspects.h"

/* A suspect stands only if chance alone would give as strong a one less often than this. */
#define SIGNIFICANCE 0.01

enum verdict {
	VERDICT_FOUND,
	VERDICT_NONE_KEPT,
	VERDICT_NO_BASELINE,
	VERDICT_TOO_FEW_WINDOWS,
	VERDICT_TOO_FEW_SAMPLES,
	VERDICT_NOT_SLOWER,
	VERDICT_SHARED,
	VERDICT_WAITS_UNKNOWN,
	VERDICT_JITTER,
	VERDICT_ABANDONED,
	VERDICT_PARKED,
	VERDICT_NO_CAUSE,
	VERDICT_EVEN, /* none stands apart; the leads then say where a usual one's time goes */
};

/* Narrows what counts as slow. Where every window was kept, the others become the baseline. */
struct window_choice {
	u64 slower_than;
	const char *label; /* a glob, or NULL */
};

struct label_group {
	const char *label;
	u64 count, total, max; /* of kept windows */
	u64 baseline_count;
};

struct study {
	const char *name;
	struct histogram durations; /* of all complete windows, kept or not */
	u64 count;		    /* of all windows */
	u64 incomplete;
	u64 threshold;				 /* 0 if there was none */
	u64 recorded_threshold, asked_threshold; /* it is the higher of these */
	bool is_of_requests;
	bool is_chosen; /* by label, so that the slow ones need not be slow */

	struct window_group_set kept;
	struct window_group_set slow; /* those of them that are compared */
	struct window_group_set baseline;
	u64 typical; /* the median of the baseline, or without one, of all */

	struct evidence evidence;
	enum verdict verdict;
	suspect_vector suspects;
	suspect_vector leads; /* where the time went, if it is untested, jitter or too rare */
	VECTOR(struct label_group) labels; /* by total time; empty without labels */
	/* One that ended a slow window, if most ended on another thread than they began on. */
	const struct track *handed_to;
	thread_uses threads; /* of such windows and of global ones */
};

typedef VECTOR(struct study *) study_vector;

study_vector studies_new(const struct analysis *analysis, const struct window_choice *choice);
void studies_deinit(study_vector *studies);

/* Whether it says only that weir cannot tell, which is worth saying but is no cause. */
bool suspect_is_unexplained(const struct suspect *suspect);

/* Where the time of one window went, the most first, without the trifles. */
suspect_vector window_parts(const struct analysis *analysis, const struct kept_window *window);
