/*
 * Where to draw the line between usual and slow durations, from their histogram alone.
 *
 * On a logarithmic scale durations form groups, with valleys between them. The slowest group that
 * is several times slower than what lies below it is slow. The groups below it join it one by one,
 * up to the first that is a usual kind of request or the scheduler's noise. A tail with no valley
 * before it, such as that of a queue, is a group from where it is far beyond the usual spread.
 */
#pragma once

#include "event/histogram.h"

/* No line is lower: an interrupt can add this much to anything. */
#define LINE_FLOOR 32768

struct line {
	u64 duration; /* the least that is slow; the lower edge of a bucket */
	bool is_even; /* nothing stands apart, and `duration` is what would */
};

struct line line_draw(const struct histogram_counts *durations);
