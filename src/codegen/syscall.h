/*
 * The programs that trace system calls. One pair serves all calls: a call's number leads to its
 * rule, which says whether it is wanted and what to copy.
 */
#pragma once

#include "codegen/emit.h"
#include "probe/probe.h"

struct syscall_filter {
	const struct expression *condition;
	bool needs_result; /* so it is tested at the exit */
};

/* Everything is borrowed. */
struct syscall_setup {
	const struct terms *terms;
	const struct area *rules;
	int states; /* a map with a struct syscall_state for each task */
	const struct syscall_filter *filters;
	size_t filter_count;

	u64 least_duration;
	bool only_successes;
	bool only_failures;
	const string_vector *paths; /* NULL for any */
	bool adopts;		    /* some rule is adoptable */

	const struct stream_writer *entries;
	const struct stream_writer *exits;
	const struct stream_writer *signals;
	const struct stream_writer *thread_ends;
	u32 room; /* for a record's pieces */
	u32 argv_limit;
	/* Code that no rule needs is left out, as verifying it takes time. */
	bool copies_argv;
	bool copies_vectors;
	bool copies_descriptors;

	/* In place of records: a copy for each tally and shard, among which the CPUs are spread. */
	const struct area *tallies;
	u32 shard_count;
};

/* The verifier bounds a copy's offset and its size apart, so twice this must fit in a record. */
#define SYSCALL_ROOM_MAX (30 * 1024)

/* Whole programs, for sys_enter, sys_exit, signal_deliver and sched_process_exit. */
void emit_syscall_entry(struct program *p, const struct syscall_setup *setup);
void emit_syscall_exit(struct program *p, const struct syscall_setup *setup);
void emit_signal_delivery(struct program *p, const struct syscall_setup *setup);
void emit_thread_end(struct program *p, const struct syscall_setup *setup);
