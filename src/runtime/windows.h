/* The maps behind windows: the table of open ones, and a mark for each thread. */
#pragma once

#include "abi/window.h"
#include "event/window.h"
#include "runtime/runtime.h"

/* Indexed by thread ids of the root namespace, which the scheduler's programs have at hand. */
struct thread_marks {
	struct area area;
	u32 count; /* a power of two */
};

struct error *thread_marks_init(struct thread_marks *marks);

struct window_table {
	struct area area; /* the controls, the tags and the slots */
	u32 slot_count;	  /* a power of two */
	u32 label_size;
	struct run_state *state;

	/* Each is NULL if nothing has a use for it. */
	const struct thread_marks *marks;
	const struct stream_writer *ended; /* struct window_facts */
	const struct stream_writer
		*sharing; /* a byte: whether the thread has several windows open now */
};

#define WINDOW_TAGS_OFFSET (WINDOW_SETS_MAX * sizeof(struct window_control))

/* Has room for CAPACITY open windows, unless their keys are very unlucky. */
struct error *window_table_init(struct window_table *table, struct runtime *runtime, u32 capacity,
				u32 label_size);

static inline u32 window_facts_size(const struct window_table *table)
{
	return sizeof(struct window_facts) + table->label_size;
}

static inline u32 window_slot_size(const struct window_table *table)
{
	return sizeof(struct window_slot) + window_facts_size(table);
}

static inline u32 window_slots_offset(const struct window_table *table)
{
	return WINDOW_TAGS_OFFSET + table->slot_count * sizeof(u64);
}

/* Windows of one name, with keys of their own. */
struct window_set {
	const struct window_table *table;
	u32 index;
	u64 salt; /* a tag is a key XOR this */
	struct window_control *control;
	struct area durations; /* a histogram area */
	/* A program that completes one puts its label above the slots, with its duration first. */
	bool is_handed_over;
};

struct error *window_set_init(struct window_set *set, const struct window_table *table,
			      struct runtime *runtime, u32 index);

/* An open window as it was seen, or one that user space has ended. */
struct window_sighting {
	u32 slot;
	u32 set;
	u32 pid, tid;
	u64 start;
};

typedef VECTOR(struct window_sighting) sighting_vector;

/* Lists the open windows. False if one was just beginning or ending, and may be missing. */
bool window_table_scan(const struct window_table *table, sighting_vector *open);

/*
 * Ends a window and copies out its facts but the duration, unless it has ended meanwhile.
 * *WINDOWS_LEFT is how many its thread still has open, where threads have marks.
 */
bool window_table_end(const struct window_table *table, const struct window_sighting *window,
		      enum window_ending ending, struct window_facts *facts, u32 *windows_left);
