/* The maps that all of a run's programs share: state, rings, tallies and the doorbell. */
#pragma once

#include "abi/state.h"
#include "event/recording.h"
#include "kernel/kernel.h"
#include "probe/selector.h"
#include "runtime/area.h"
#include "runtime/scope.h"

/* One ring for each CPU. What floods one ring set costs the others nothing. */
struct ring_set {
	struct area rings;
	u32 ring_size;
};

/* Where the records of one stream go, and what they carry beside their payload. */
struct stream_writer {
	const struct stream *stream;
	const struct ring_set *ring_set; /* NULL only tallies them, as `weir stat` does */
	struct call_graph call_graph;
};

struct runtime {
	struct kernel *kernel;
	const struct scope *scope;
	u32 cpu_count;	/* possible ones */
	u32 ring_count; /* present ones; all that happens on one plugged in later is counted as lost
			 */

	struct area shared;
	struct run_state *state; /* in `shared` */
	struct area tallies;	 /* for each CPU, a struct tally_entry for each stream */
	struct area cpus;	 /* the scope's, as a struct cpus */
	int doorbell;		 /* a BPF ring buffer that only wakes the reader */
	int cgroup_map;		 /* holds the scope's cgroup */
	u64 secret;		 /* seals records */
	VECTOR(struct ring_set *) ring_sets;

	const struct area *goroutines; /* a struct goroutine_table; or NULL */
	const struct builtin *callee;  /* see codegen/callee.h; or NULL */

	/* The recorder as the kernel knows it. */
	u32 own_pid;
	u32 pid_level; /* 0 in the root pid namespace */
	u64 pid_namespace;
};

/* *RUNTIME must be freed even after an error. */
struct error *runtime_new(struct kernel *kernel, const struct scope *scope,
			  struct runtime **result);
/* Makes the scope's cgroup the one that has its path now. */
struct error *runtime_hold_cgroup(struct runtime *runtime);
void runtime_free(struct runtime *runtime);

/* A set for which rings of ENOUGH bytes will do. It has none until runtime_create_rings(). */
const struct ring_set *runtime_add_ring_set(struct runtime *runtime, u32 enough);
/* Gives every ring SIZE bytes, or, if that is 0, what is enough within its share of a budget. */
struct error *runtime_create_rings(struct runtime *runtime, u32 size);

/* A stream's tally on one CPU, and summed over all. */
u64 runtime_cpu_tally(const struct runtime *runtime, const struct stream *stream, u32 cpu);
u64 runtime_tally(const struct runtime *runtime, const struct stream *stream);
/* When the first loss since the previous call was; 0 if that is not known yet. */
u64 runtime_take_loss_time(const struct runtime *runtime, const struct stream *stream, u32 cpu);
