/* Divides the time by which slow windows exceed the baseline among a few named suspects. */
#pragma once

#include "analysis/blame.h"
#include "analysis/evidence.h"

#define SUSPECT_CALLEES 3

struct suspect {
	enum thread_state state; /* of most of its time */
	enum mechanism mechanism;
	u64 measure;
	u32 function; /* the one to name, or NO_FUNCTION */
	u32 stack;    /* the most telling of those through it */

	u64 time[GROUP_COUNT]; /* for each window of the set */
	u64 excess;
	size_t windows; /* how many of the slow ones have it */
	size_t pieces;	/* its samples or waits in them */
	double p_value; /* 1 until it is tested */

	/* What the function called, the most first, as shares of its time in slow windows. */
	struct callee {
		u32 function; /* NO_FUNCTION for its own code */
		double share; /* 0 where there are no more */
	} callees[SUSPECT_CALLEES];
	double page_fault_share;
	struct step_chain chain;
};

typedef VECTOR(struct suspect) suspect_vector;

/* Whether SPAN is time of the kind that the suspect stands for. */
bool suspect_covers(const struct suspect *suspect, const struct analysis *analysis,
		    const struct span *span);

/*
 * The worst first, down to an excess of LEAST, and no time is in two of them. Nothing is tested
 * yet. With an empty baseline, they simply say where the time went.
 */
suspect_vector suspects_find(const struct evidence *evidence, u64 least);
