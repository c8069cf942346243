/*
 * The sums of `weir stat --by`: one hash table for the whole run, which programs fill without a
 * lock and user space reads in place.
 *
 * A cell is known by its tag, a 64-bit hash of its table, key and bucket. Whoever claims the tag
 * writes those and then sets `table`. Everyone else only adds, so nobody waits. No cell is freed.
 */
#pragma once

#include "abi/histogram.h"

#define ROW_KEY_MAX 160
#define ROW_BUCKET_NEGATIVE HISTOGRAM_BUCKETS

enum row_stack {
	ROW_USER_STACK = 1,
	ROW_KERNEL_STACK = 2,
};

/* What the user's expressions come to at one hit. */
struct row_hit {
	__u64 duration; /* of a window, once it has ended */
	__u32 table;	/* counted from 1 */
	__u32 stacks;	/* those that are part of the key */
	__u64 sum;
	__s64 value; /* for the histogram */
	__u64 key[];
};

struct row_totals {
	__u64 count;
	__u64 sum;
	__u64 value_sum;
	__u64 value_max;
};

struct row_cell {
	__u64 tag;
	__u32 table;
	__u16 bucket;
	__u8 is_rest; /* it has no key, and takes the hits that found no room */
	__u8 has_sent_stacks;
	struct row_totals totals;
	__u64 key[];
};

struct row_cells {
	__u64 keyed;	/* how many cells have a key */
	__u64 unplaced; /* hits for which even the rest had no cell */
	_Alignas(64) __u8 cells[];
};

/* A cell that is first to ask for one of these adds there, and spares the CPUs a shared line. */
#define ROW_LOCAL_TOTALS 1024

struct row_local {
	__u64 cell; /* counted from 1 */
	struct row_totals totals;
};

/* Room to hash a stack in. A program that interrupts or preempts another takes the next one. */
#define ROW_STACK_BUFFERS 16
#define ROW_STACK_DEPTH 127

struct row_stack_buffer {
	__u64 is_taken;
	__u64 frames[ROW_STACK_DEPTH];
};

struct row_cpu {
	struct row_local locals[ROW_LOCAL_TOTALS];
	struct row_stack_buffer buffers[ROW_STACK_BUFFERS];
};

struct rows_config {
	__u64 seed;
	__u32 key_words;
	__u32 cell_count; /* a power of two */
	__u32 keyed_max;
};

/* The payload of a record that has the stacks of a cell's key. */
struct row_stacks_record {
	__u32 table;
	__u32 cell;
};

/* The indexes of the programs' bindings. */
enum {
	ROWS_AREA_CELLS,
	ROWS_AREA_CPU,
	ROWS_RECORD_STACKS = 0,
};
