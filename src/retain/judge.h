/*
 * Which windows of one name are slow, and which go to the baseline.
 *
 * While a run goes on, the judge accepts whatever may turn out to belong to either, and its bars
 * only tell the kernel what cannot. The verdict, at the end, picks from what was accepted.
 *
 * An automatic line can end up anywhere, so no duration is ruled out. Instead each band of
 * durations gets a quota: a rare band is accepted whole, and of a crowded one the lowest tickets.
 * Whatever the line comes to, all that lies above it has been accepted, or else a fair sample of
 * that.
 */
#pragma once

#include "plan/windows.h"
#include "retain/line.h"

#define SLOWEST_KEPT 10 /* beside a sample, which might miss them */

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
	struct line line;		 /* the automatic one, so far */
	u32 last_tickets[WINDOW_BANDS];
	struct histogram_counts earlier; /* the epochs before this one, fading */
	u64 full_sample;		 /* of an epoch, before it has to economize; or 0 */
	u64 accepted;			 /* as slow, where a sample is kept */
	struct leaders durations;
	struct leaders tickets; /* complemented, so that the lowest lead */
	bool lacks_verdict;	/* so all that it accepts stays, and it had better be strict */
	bool overshot;		/* it has accepted something that the verdict may not */
};

void judge_init(struct judge *judge, const struct slowness *slowness, u64 baseline);
void judge_deinit(struct judge *judge);

/* For one epoch of many: however many windows are slow, it keeps a sample of limited size. */
void judge_divide(struct judge *judge);
/* Lets it know what was usual up to the epoch of BEFORE, which had these DURATIONS. */
void judge_succeed(struct judge *judge, const struct judge *before,
		   const struct histogram_counts *durations);
/* Tells such a judge how many events its epoch has written. The more, the smaller the sample. */
void judge_economize(struct judge *judge, u64 events);

/* Tells it the durations of all complete windows so far. */
void judge_observe(struct judge *judge, const struct histogram_counts *durations);
/* GROUP_COUNT for a window that is not wanted. */
enum window_group judge_accept(struct judge *judge, const struct window *window);

/* The least duration that counts as slow for now. */
u64 judge_threshold(const struct judge *judge);
/* Whether a window that is still open would be accepted as slow if it ended at this age. */
bool judge_favors(const struct judge *judge, u64 start, u64 age);
/* Tells the kernel which windows to report. */
void judge_steer(const struct judge *judge, struct window_control *control);

/* What the verdict needs of an accepted window. */
struct candidate {
	u64 start;
	u64 duration;
	u32 tid;
	u16 set;
	u8 ending;
	u8 group;
	u8 binding;
	u32 end_tid;
};

/*
 * Sets the group of each of the COUNT candidates that is of SET, and returns the final threshold.
 */
u64 judge_verdict(const struct judge *judge, const struct histogram_counts *durations,
		  struct candidate *candidates, size_t count, u16 set);
