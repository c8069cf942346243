/* A thread's time as one row of segments, each with a state and a stack. */
#pragma once

#include "analysis/analysis.h"

struct segment {
	struct index_range range;
	enum thread_state state;
	u32 stack;		 /* empty for time on a CPU in which no sample fell */
	const struct wait *wait; /* unless it is on a CPU */
	bool is_mixed;		 /* stands for several short ones, and is like the longest */
};

typedef VECTOR(struct segment) segment_vector;

/*
 * Appends the segments of TRACK within RANGE. With ALL_WAITS_KNOWN, as of a window's own thread,
 * whatever is no wait is on a CPU. Otherwise only the time that samples stand for is, and the rest
 * is left as gaps.
 */
void segments_add(segment_vector *segments, const struct analysis *analysis,
		  const struct track *track, struct index_range range, bool all_waits_known);

/* The segments of TRACK during WINDOW, with runs of those shorter than 1/PARTS of it made one. */
segment_vector segments_of_window(const struct analysis *analysis, const struct track *track,
				  const struct kept_window *window, size_t parts);
