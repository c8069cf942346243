/*
 * The time of slow and baseline windows, in pieces that each have a state and a stack. Of a window
 * that another thread took over, it is that thread's time.
 */
#pragma once

#include "analysis/budget.h"

/* A sample, or the part of a wait that lies in one window. Shared time is in no piece. */
struct piece {
	u64 time;
	const struct wait *wait; /* unless it is on a CPU */
	u32 window;		 /* its place in its set */
	u32 stack;
	enum window_group group;
	enum thread_state state;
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
};

/* The sets must outlast it. */
void evidence_init(struct evidence *evidence, const struct analysis *analysis,
		   const struct window_group_set *slow, const struct window_group_set *baseline);
void evidence_deinit(struct evidence *evidence);

/* What PIECE adds to the mean of its set. */
double piece_share(const struct evidence *evidence, const struct piece *piece);

/*
 * A habit is a way to spend time that can be measured in each window: on a CPU below a function,
 * blocked in one call that a function makes, or runnable anywhere.
 */
u64 habit_on_cpu(u32 function);
u64 habit_of_wait(const struct lexicon *lexicon, const struct piece *piece);

/* For each of HABITS, the chance that the SLOWEST windows show it so much by accident. */
void evidence_test(const struct evidence *evidence, size_t slowest, const u64 *habits, size_t count,
		   double *p_values);
