/*
 * Open windows, as BPF programs keep them and user space watches them.
 *
 * A key hashes to a bucket of tags, and each tag has a slot. A begin claims a tag, fills the slot
 * and publishes it by setting `open_since`. Whoever takes that back to 0 owns the slot, ends the
 * window and then clears the tag. So a window ends exactly once, whether by a program or by user
 * space, and nobody waits for anybody.
 */
#pragma once

#include "abi/histogram.h"

#define WINDOW_SETS_MAX 64
#define WINDOW_BUCKET_SIZE 16
#define WINDOW_LABEL_SIZE 128

/* What the record of an ended window holds. */
struct window_facts {
	__u64 start;
	__u64 duration;
	__u64 key;
	__u32 thread; /* the index of its thread's mark */
	__u16 set;
	__u16 ending;
	__u64 end_tid;
	__u64 label[];
};

/* Its facts follow it. */
struct window_slot {
	__u64 open_since;
	__u64 ids;	      /* pid << 32 | tid of the thread that began it */
	__u64 frame;	      /* of a function's window: the stack pointer at its entry */
	__u64 return_address; /* and what lay there, or 0 under a uretprobe */
};

enum window_counter {
	/* Below these, one for each ending but the complete one. */
	COUNTER_CANCELLED = 8,
	COUNTER_UNMATCHED,
	COUNTER_NESTED,
	COUNTER_OVERFLOW,
	COUNTER_COUNT,
};

/* A band of durations is 8 buckets of the histogram: half an octave. */
#define WINDOW_BAND_BITS 3
#define WINDOW_BANDS (HISTOGRAM_BUCKETS >> WINDOW_BAND_BITS)

/* Windows of one name. See window_is_wanted(). */
struct window_control {
	_Alignas(64) __u64 threshold;
	__u64 ticket_limit;
	__u64 zero; /* always, but the verifier does not know that */
	__u32 last_tickets[WINDOW_BANDS];
	_Alignas(64) __u64 counters[COUNTER_COUNT];
};

/* A window's ticket in the draw for the baseline comes from its start, so anyone can tell it. */
#define WINDOW_HASH 0x9e3779b97f4a7c15ULL
#define WINDOW_TICKET(start) ((start)*WINDOW_HASH >> 32)
#define WINDOW_TICKETS (1ULL << 32)

/* A search without branches gives the verifier one path, not 64. */
static inline __u64 window_band(__u64 duration)
{
	__u64 shift = 0;

	for (int bit = 5; bit >= 0; bit--) {
		__u64 step = -(duration >> (HISTOGRAM_STEP_BITS + (1 << bit))) >> 63 << bit;

		duration >>= step;
		shift += step;
	}
	return ((shift << HISTOGRAM_STEP_BITS) + duration) >> WINDOW_BAND_BITS;
}

/*
 * Whether user space wants a record of a window: for the baseline, or because it may be slow. Of a
 * crowded band it wants only the lowest tickets, which are a fair sample.
 */
static inline _Bool window_is_wanted(const struct window_control *control, __u64 start,
				     __u64 duration)
{
	if (WINDOW_TICKET(start) < control->ticket_limit)
		return 1;
	if (duration < control->threshold)
		return 0;

	__u64 band = window_band(duration);

	/* The verifier must see this very register tested. */
	__asm__ volatile("" : "+r"(band));
	return band >= WINDOW_BANDS || WINDOW_TICKET(start) <= control->last_tickets[band];
}

/* Each thread has a u32, its mark: how many windows that it began are open, and these flags. */
#define MARK_AWAY (1 << 30) /* its leaving the CPU was recorded, and so must its return be */
#define MARK_SEEN (1 << 29) /* it has left a CPU during the run */
#define MARK_WINDOWS (MARK_SEEN - 1)
