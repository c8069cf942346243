/* The paths of slow and baseline windows, in pieces that can be compared. */
#pragma once

#include "analysis/budget.h"
#include "analysis/spans.h"

struct piece {
	struct span span;
	u32 window; /* its place in its set */
	enum window_group group;
};

struct evidence {
	const struct analysis *analysis;
	const struct window_group_set *sets[GROUP_COUNT];
	VECTOR(struct piece) pieces;
	/*
	 * The scheduler says how long a set was on a CPU, and samples only say where. So the time
	 * of each sample was multiplied by this, for the set's samples to add up.
	 */
	double scale[GROUP_COUNT];
	u64 foreign[GROUP_COUNT]; /* in no piece: time when the thread ran no window's goroutine */
	bool all_queues_are_one;
};

/*
 * The sets must outlast it. Time in a queue is put down to what the thread did meanwhile, unless
 * the slow windows mostly queued behind many others, or ALL_QUEUES_ARE_ONE.
 */
void evidence_init(struct evidence *evidence, const struct analysis *analysis,
		   const struct window_group_set *slow, const struct window_group_set *baseline,
		   bool all_queues_are_one);
void evidence_deinit(struct evidence *evidence);

/* What PIECE adds to the mean of its set. */
double piece_share(const struct evidence *evidence, const struct piece *piece);

/*
 * A measure is a way to spend time that each window has more or less of: running below a function,
 * or in spans of any other kind.
 */
u64 measure_of_code(u32 function);

/* For each of MEASURES, the chance that the SLOWEST windows show it so much by accident. */
void evidence_test(const struct evidence *evidence, size_t slowest, const u64 *measures,
		   size_t count, double *p_values);
