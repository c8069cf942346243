/*
 * Which windows of one name are slow, and which go to the baseline.
 *
 * While a run goes on, the judge accepts whatever may turn out to belong to either, and its bars
 * only tell the kernel what cannot. The verdict, at the end, picks from what was accepted.
 */
#pragma once

#include "plan/windows.h"

/* The `size` largest numbers that it has been offered. */
struct leaders {
	VECTOR(u64) heap;
	u64 size;
};

struct judge {
	struct slowness slowness;
	u64 estimate;			 /* a little below the percentile, so far or of late */
	u64 batch_estimates[2];		 /* of the two latest batches of windows, each alone */
	struct histogram_counts batched; /* the windows up to the end of those */
	struct leaders durations;
	struct leaders tickets; /* complemented, so that the lowest lead */
	bool lacks_verdict;	/* so all that it accepts stays, and it had better be strict */
	bool overshot;		/* it has accepted something that the verdict may not */
};

void judge_init(struct judge *judge, const struct slowness *slowness, u64 baseline);
void judge_deinit(struct judge *judge);

/* Tells it the durations of all complete windows so far. */
void judge_observe(struct judge *judge, const struct histogram_counts *durations);
/* GROUP_COUNT for a window that is not wanted. */
enum window_group judge_accept(struct judge *judge, const struct window *window);

/* As in struct window_control. */
u64 judge_threshold(const struct judge *judge);
u64 judge_ticket_limit(const struct judge *judge);

/* What the verdict needs of an accepted window. */
struct candidate {
	u64 start;
	u64 duration;
	u32 tid;
	u16 set;
	u8 ending;
	u8 group;
};

/* Sets the group of each of the COUNT candidates that is of SET, and returns the final threshold.
 */
u64 judge_verdict(const struct judge *judge, const struct histogram_counts *durations,
		  struct candidate *candidates, size_t count, u16 set);
