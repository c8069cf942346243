/* Where the time of a set of windows went, by state and thread by thread. */
#pragma once

#include "analysis/path.h"

/*
 * Of the paths of requests, or of the threads that began other windows, summed. The states and the
 * queue add up to the total; without recorded waits, only the time on a CPU is known, from samples.
 */
struct budget {
	u64 total;
	u64 in[STATE_COUNT];
	u64 queued;
	u64 shared;
};

/* Zeroed, it is empty. */
struct window_group_set {
	VECTOR(const struct kept_window *) windows; /* the slowest first, once it is ranked */
	struct budget budget;
};

struct budget window_budget(const struct analysis *analysis, const struct kept_window *window);

void window_set_deinit(struct window_group_set *set);
void window_set_add(struct window_group_set *set, const struct analysis *analysis,
		    const struct kept_window *window);
void window_set_rank(struct window_group_set *set);

/* SUM for each window of the set. */
static inline u64 per_window(const struct window_group_set *set, u64 sum)
{
	return set->windows.count ? sum / set->windows.count : 0;
}

/* What one thread, any thread, did during a set of windows. */
struct thread_use {
	const struct track *track;
	u64 in[STATE_COUNT]; /* on a CPU, from samples */
	u32 function;	     /* where most of its samples fell, or NO_FUNCTION */
};

typedef VECTOR(struct thread_use) thread_uses;

/* Those that ran or waited at all, the busiest first. */
thread_uses threads_during(const struct analysis *analysis, const struct window_group_set *set);
