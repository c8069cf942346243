/*
 * What each thread did and when, held in memory: a window is known only at its end, and the causes
 * of its waits lie on other threads. Zeroed, it is empty.
 */
#pragma once

#include "analysis/mechanism.h"
#include "event/note.h"
#include "event/socket_wait.h"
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
	const char *cgroup;    /* of a task out of scope that has a `thread`; else NULL */
};

bool holder_is_interrupt(const struct holder *holder, const char *name);

/* As struct note. */
struct kept_note {
	u64 time; /* 0 if it belongs to a wait */
	u64 kind;
	const char *name, *place;
	u64 amount, period;
};

/* As struct socket_wait. */
struct kept_socket_wait {
	struct index_range range;
	u64 read; /* the time by which it is known */
	u64 after;
	enum socket_wait_kind kind;
	enum holdup holdup;
	const struct track *track;
	const char *address, *peer_comm, *label;
	u32 port, peer_pid, peer_tid;
};

/* The items of a track all begin with the time by which they are sorted. */
struct tick {
	u64 time;
	u64 period;
	u32 thread;
	u32 stack;
	u64 before; /* the periods of the track's earlier ticks */
};

struct wait {
	struct index_range range;
	enum thread_state state;
	u32 stack;
	struct holder holder;
	const struct kept_note *note; /* its file or its quota; or NULL */
	u64 skipped;		      /* short waits before it, for which it stands */
	u64 before[STATE_COUNT];      /* the track's earlier waits, skipped ones included */
	bool is_retried;	      /* it timed out, and its holder is that of a later attempt */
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
	enum window_group group;
	enum window_keying keying;
	enum window_ending ending;
	enum window_binding binding;
	const char *function; /* of a goroutine's */

	/* Of a request, as in struct window_request_facts; else 0 and NULL. */
	u64 queued, after, overtaken, turned;
	const char *protocol, *peer, *traceparent;
	u16 port;
};

struct window_moment {
	u64 time;
	const struct kept_window *window;
};

typedef VECTOR(struct window_moment) moment_vector;

/* A thread starts another of its process, or wakes it from a sleep for want of work. */
struct hand_off {
	u64 time;
	const struct track *worker;
};

struct track {
	u32 thread; /* under its last name */
	VECTOR(struct tick) ticks;
	VECTOR(struct wait) waits;
	VECTOR(struct index_range) shared;
	VECTOR(struct mark) marks;
	VECTOR(struct kept_window) windows;
	VECTOR(struct kept_socket_wait) sockets;
	VECTOR(struct kept_note) notes;	     /* those of its time on a CPU */
	moment_vector reads;		     /* of requests */
	moment_vector ends;		     /* of windows that are not bound to one thread */
	VECTOR(struct hand_off) hand_offs;   /* that it made */
	VECTOR(struct index_range) children; /* the lives of the processes that it started */
	u64 born;			     /* or 0 */
	u32 parent;			     /* its tid */

	/* For the interval that comes next. */
	struct holder waker, outsider;
	u64 woken;
};

struct timeline {
	VECTOR(struct track *) tracks; /* in the order of their first event */
	struct table by_tid;
	struct table sockets; /* by the time by which they are known */
	struct interner notes;
	struct buffer raw;
};

void timeline_deinit(struct timeline *timeline);

/* Made empty if need be. */
struct track *timeline_track(struct timeline *timeline, u32 tid);
const struct track *timeline_find(const struct timeline *timeline, u32 tid);
const struct kept_window *timeline_find_window(const struct timeline *timeline, u64 id);

void track_add_wait(struct track *track, struct wait wait);
void timeline_add_note(struct timeline *timeline, struct track *track, struct kept_note note);
void timeline_add_mark(struct timeline *timeline, struct track *track, const struct event *event);
struct bytes mark_raw(const struct timeline *timeline, const struct mark *mark);

/* Sorts stragglers in. The loops below may be used only afterwards. */
void timeline_finish(struct timeline *timeline);

/* The place of the first item whose time is after TIME. */
size_t first_after(const void *items, size_t count, size_t item_size, u64 time);

/*
 * ITEM points to each item of a track's VECTOR that ends after SINCE, for as long as it is WANTED.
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

/* How many items of a track's VECTOR end within RANGE. */
#define track_count(vector, range)                                                              \
	(first_after((vector)->items, (vector)->count, sizeof(*(vector)->items), (range).end) - \
	 first_after((vector)->items, (vector)->count, sizeof(*(vector)->items), (range).start))

/* The wait that is under way just after TIME, or NULL. */
const struct wait *track_wait_at(const struct track *track, u64 time);
/* These two take no longer for a long range than for a short one. */
u64 track_wait_time(const struct track *track, enum thread_state state, struct index_range range);
u64 track_tick_periods(const struct track *track, struct index_range range);
/* The kept request that the thread read last before TIME, if it had not ended; or NULL. */
const struct kept_window *track_request_at(const struct track *track, u64 time);

/* How much of RANGE had several windows open on the thread. */
u64 track_shared_time(const struct track *track, struct index_range range);

/* Of the thread's windows that hold TIME, the one that ends first; or NULL. */
const struct kept_window *track_window_at(const struct track *track, u64 time);
