/*
 * What each thread did and when, held in memory: a window is known only at its end, and the causes
 * of its waits lie on other threads. Zeroed, it is empty.
 */
#pragma once

#include "analysis/lexicon.h"
#include "event/window.h"

enum thread_state {
	STATE_ON_CPU,
	STATE_RUNNABLE,
	STATE_BLOCKED,
	STATE_COUNT,
};

extern const char *const state_names[STATE_COUNT]; /* "on-cpu", "runnable", "blocked" */

/* From just after `start` up to and including `end`. */
struct index_range {
	u64 end;
	u64 start;
};

static inline u64 range_length(struct index_range range)
{
	return range.end > range.start ? range.end - range.start : 0;
}

static inline struct index_range range_overlap(struct index_range a, struct index_range b)
{
	return (struct index_range){.start = MAX(a.start, b.start), .end = MIN(a.end, b.end)};
}

/* Who ended a sleep, or had the CPU. */
struct holder {
	bool is_known;
	enum cause_kind kind;
	u32 thread;	       /* of a task */
	u32 stack;	       /* of a task as it woke the sleeper */
	const char *interrupt; /* its name */
};

/* Ticks, waits, marks and windows all begin with the time by which they are sorted. */
struct tick {
	u64 time;
	u64 period;
	u32 thread;
	u32 stack;
};

struct wait {
	struct index_range range;
	enum thread_state state;
	u32 stack;
	struct holder holder;
};

/* Any other sample: a channel's record or a probe's hit. */
struct mark {
	u64 time;
	const struct stream *stream;
	size_t raw_offset, raw_size;
};

struct kept_window {
	struct index_range range;
	u64 id, key;
	const char *name;
	const char *label; /* "" if it has none */
	u32 thread;
	const struct track *track;
	u32 end_tid;
	/* Where the time of its own thread is not all its own, one of these two is set. */
	const struct track *taker; /* another thread, which ended it */
	const char *goroutine_in;  /* the function that it is a call of, in a Go program */
	enum window_group group;
	enum window_keying keying;
	enum window_ending ending;
};

struct track {
	u32 thread; /* under its last name */
	VECTOR(struct tick) ticks;
	VECTOR(struct wait) waits;
	VECTOR(struct index_range) shared;
	VECTOR(struct mark) marks;
	VECTOR(struct kept_window) windows;
	struct holder waker; /* of the blocked interval that comes next */
};

struct timeline {
	VECTOR(struct track *) tracks; /* in the order of their first event */
	struct table by_tid;
	struct buffer raw;
};

void timeline_deinit(struct timeline *timeline);

/* Made empty if need be. */
struct track *timeline_track(struct timeline *timeline, u32 tid);
const struct track *timeline_find(const struct timeline *timeline, u32 tid);
const struct kept_window *timeline_find_window(const struct timeline *timeline, u64 id);

void track_add_wait(struct track *track, struct wait wait);
void timeline_add_mark(struct timeline *timeline, struct track *track, const struct event *event);
struct bytes mark_raw(const struct timeline *timeline, const struct mark *mark);

/* Sorts stragglers in. The loops below may be used only afterwards. */
void timeline_finish(struct timeline *timeline);

/* The place of the first item whose time is after TIME. */
size_t first_after(const void *items, size_t count, size_t item_size, u64 time);

/* ITEM points to each item of a track's VECTOR that ends after SINCE, for as long as it is WANTED.
 */
#define track_each(item, vector, since, wanted)                                                \
	for (__auto_type item =                                                                \
		     (vector)->count                                                           \
			     ? (vector)->items + first_after((vector)->items, (vector)->count, \
							     sizeof(*(vector)->items), since)  \
			     : NULL;                                                           \
	     item && item < (vector)->items + (vector)->count && (wanted); item++)

#define ticks_each(tick, track, during) \
	track_each(tick, &(track)->ticks, (during).start, tick->time <= (during).end)
#define marks_each(mark, track, during) \
	track_each(mark, &(track)->marks, (during).start, mark->time <= (during).end)
#define waits_each(wait, track, during) \
	track_each(wait, &(track)->waits, (during).start, wait->range.start < (during).end)

/* How much of RANGE had several windows open on the thread. */
u64 track_shared_time(const struct track *track, struct index_range range);

/* Of the thread's windows that hold TIME, the one that ends first; or NULL. */
const struct kept_window *track_window_at(const struct track *track, u64 time);
