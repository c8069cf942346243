/*
 * What the parts of a run with windows share.
 *
 *     programs -> watcher -> off-CPU stage -> retainer -> ... -> file
 *
 * The kernel times and counts every window, and sends a record only of one that may be kept. The
 * watcher judges those, polls the table of open ones, and tells the retainer how far all is known.
 */
#pragma once

#include "capture/sources.h"
#include "capture/windows/scheduler.h"
#include "retain/thinning.h"
#include "runtime/windows.h"

/* Windows of one name. */
struct watched_set {
	struct window_set set;
	const struct planned_window *planned; /* NULL for a scriptlet's */
	enum window_keying keying;
	struct histogram *durations; /* the recording's, which has the name */
	u64 kept[GROUP_COUNT];
	u64 stocked;	  /* when `durations` was last read from the kernel */
	struct line line; /* the latest threshold; final only at the end */

	VECTOR(struct judged_set *)
	epochs;				 /* whose events are still coming; the last is this one */
	struct histogram_counts counted; /* the durations that belong to epochs before this one */
};

struct windows {
	struct source source;
	struct tracer *tracer;
	const struct window_plan *plan;
	const struct ring_set *window_rings;
	struct window_table table;
	struct thread_marks marks;
	struct scheduler scheduler;
	VECTOR(struct watched_set *) sets;
	struct sink *watcher;

	/* Each is NULL if the run has no use for it. */
	const struct stream_writer *triggers;
	struct sink *retainer;

	u64 delivered_before; /* events, when this epoch began */
	u64 trigger_count;
	bool was_signalled;
	bool needs_thinning;
	struct thinning_tally thinned;
};

/* A stream of records of SIZE bytes that a stage consumes. Without TERMS they have no stacks. */
struct error *add_internal_writer(struct tracer *tracer, const struct ring_set *ring_set,
				  const char *name, u32 size, const struct terms *terms,
				  const struct stream_writer **writer);

/* The programs of the windows and triggers that flags ask for. */
struct error *window_programs_load(struct windows *windows, const struct watched_set *watched);
struct error *trigger_programs_load(struct windows *windows);

struct sink *window_watcher_new(struct windows *windows);
/* Sends an ended window on from the watcher if it is wanted, with EVENT's time, CPU and thread. */
struct error *windows_judge(struct windows *windows, struct watched_set *watched,
			    struct window *window, struct event event);
/* Has the retainer keep an open window's part so far, if that is slow. Says whether it will. */
bool windows_promise(struct windows *windows, const struct watched_set *watched, u64 start, u64 age,
		     u32 tid);

/* tally.c: each epoch's durations and judge. */
void watched_begin(const struct windows *windows, struct watched_set *watched);
/* Reads the kernel's counts, and tells it which windows to report. */
void watched_take_stock(const struct windows *windows, struct watched_set *watched);
/* Has the judge of its epoch decide on a window whose record was made at TIME. */
enum window_group watched_judge(struct windows *windows, struct watched_set *watched,
				const struct window *window, u64 time);
void windows_end_epoch(struct source *source, u64 time);
void windows_describe_epoch(struct source *source, struct epoch *epoch);
/* Corrects the run's counts, once all thinning is over. */
void windows_count_thinning(struct windows *windows);

static inline struct judge *watched_current_judge(const struct watched_set *watched)
{
	return &(*vector_last(&watched->epochs))->judge;
}

/* Rewrite the tracer's status, and add to its summary. */
void windows_show_status(const struct windows *windows);
void windows_summarize(const struct windows *windows);

static inline u64 watched_count(const struct watched_set *watched, u32 counter)
{
	return __atomic_load_n(&watched->set.control->counters[counter], __ATOMIC_RELAXED);
}

static inline u64 watched_incomplete(const struct watched_set *watched)
{
	u64 count = 0;

	for (enum window_ending ending = ENDED_COMPLETE + 1; ending < ENDING_COUNT; ending++)
		count += watched_count(watched, ending);
	return count;
}
