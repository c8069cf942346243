/* The state that all of a run's programs share with each other and with user space. */
#pragma once

#include <linux/types.h>

#define TASK_IDS (4 << 20) /* the kernel's limit on pid_max */
#define STREAMS_MAX 8192
#define OWN_GATES_MAX 64

/* A bit for each thread id of the recorder's pid namespace. */
struct task_set {
	__u64 bits[TASK_IDS / 64];
};

struct run_state {
	/* The gate is open while either is nonzero, so that one load tests both. */
	union {
		struct {
			__u32 sampling;	  /* weir_sampling_on() holds */
			__u32 gate_holds; /* open windows, and 1 for good if there is a trigger */
		};
		__u64 gate;
	};
	/* Programs do nothing while this is 0. weir_stop() clears it and rings the doorbell. */
	_Alignas(64) __u32 running;
	__u32 command_tid; /* joins the scope when it calls exec */
	__u64 cgroup_id;   /* of the scope's, if it has one */

	__u32 own_gates[OWN_GATES_MAX]; /* each stands in for the gate, for one set of events */

	_Alignas(64) __u64 failed_reads; /* in expressions, which then go on with 0 or "" */

	__u64 throttled; /* samples after which the kernel paused their sampler */

	_Alignas(64) __u64 hits[STREAMS_MAX]; /* of the streams that keep only every Nth */
	union {
		struct task_set in_scope;
		struct task_set left_out; /* of the whole machine; inherited in the same way */
	};
	struct task_set not_descendants; /* the part of it that /no-inherit/ watches */
};
