/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What a scriptlet includes: the kernel's types, libbpf's helpers and weir's own.
 *
 * A program that returns nonzero has its hit recorded. One without a licence is loaded as GPL.
 * `ctx` is always the program's context.
 */
#pragma once

#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_tracing.h>
#include <weir/stubs.h>

#define __weir_call_bare(operation, index)                                    \
	({                                                                    \
		long (*__stub)(void) = (void *)WEIR_STUB(operation, (index)); \
		__stub();                                                     \
	})

/* The cast applies to the first argument. */
#define __weir_call(operation, index, ...)                                          \
	({                                                                          \
		long (*__stub)(__u64, ...) = (void *)WEIR_STUB(operation, (index)); \
		__stub((__u64)__VA_ARGS__);                                         \
	})

/* Without debug information of its own, a fault is reported at the line that called it. */
#define __weir_inline static __always_inline __attribute__((nodebug, unused))

/* A stream of records of the type that follows NAME. The recording calls it bpf:NAME. */
#define WEIR_CHANNEL(name, ...)                 \
	enum {                                  \
		__weir_id_##name = __COUNTER__  \
	};                                      \
	struct {                                \
		__u32 id;                       \
		__typeof__(__VA_ARGS__) record; \
	} __weir_channel_##name SEC(WEIR_SECTION) = {__weir_id_##name}

/*
 * Writes the record that the last argument points to, which may be a literal with commas in it.
 * Returns 0, or -ENOSPC if it was counted as lost instead.
 */
#define weir_emit(ctx, name, ...)                                                                \
	({                                                                                       \
		_Static_assert(sizeof(*(__VA_ARGS__)) == sizeof(__weir_channel_##name.record) || \
				       sizeof(*(__VA_ARGS__)) == 1,                              \
			       "the record is not of the type of the channel " #name);           \
		__weir_call(WEIR_STUB_EMIT, __weir_id_##name, (void *)(ctx),                     \
			    (const void *)(__VA_ARGS__));                                        \
	})

/* Writes text to the channel __bpf_stdout__. Returns as weir_emit() does. */
/* clang-format off */
#define weir_printf(ctx, format, ...)                                                           \
	({                                                                                      \
		static const char __text[] = format;                                            \
		const char *__format = __text; /* a constant array would need relocating */     \
		_Pragma("GCC diagnostic push")                                                  \
		_Pragma("GCC diagnostic ignored \"-Wint-conversion\"")                          \
		__u64 __words[] = {__format, ##__VA_ARGS__};                                    \
		_Pragma("GCC diagnostic pop")                                                   \
		_Static_assert(sizeof(__words) / 8 <= 13, "weir_printf takes up to 12 values"); \
		__weir_call(WEIR_STUB_PRINTF, sizeof(__words) / 8 - 1, (void *)(ctx), __words); \
	})
/* clang-format on */

/* Open and close the gate on all CPUs. The last call wins. */
#define weir_sampling_on() __weir_call_bare(WEIR_STUB_SAMPLING, 1)
#define weir_sampling_off() __weir_call_bare(WEIR_STUB_SAMPLING, 0)

/* A window may end on another thread than it began on. Keys are private to the scriptlet. */
#define weir_window_begin(ctx, key) \
	__weir_call(WEIR_STUB_WINDOW_BEGIN, 0, (void *)(ctx), (__u64)(key))
#define weir_window_end(ctx, key) __weir_call(WEIR_STUB_WINDOW_END, 0, (void *)(ctx), (__u64)(key))
#define weir_window_cancel(ctx, key) \
	__weir_call(WEIR_STUB_WINDOW_CANCEL, 0, (void *)(ctx), (__u64)(key))

/* Keeps what lies --before and --after this moment. */
#define weir_trigger(ctx) __weir_call(WEIR_STUB_TRIGGER, 0, (void *)(ctx))

/* Ends the recording. No program starts after it. */
#define weir_stop() __weir_call_bare(WEIR_STUB_STOP, 0)

/* Members are only ever added at the end. */
struct weir_task {
	__u32 pid, tid; /* as the recorder's pid namespace sees them */
	__u32 uid, gid;
	char comm[16];
	__u64 cgroup;
};

/* Fills the first SIZE bytes of a struct weir_task for the current task. Returns 0. */
__weir_inline long weir_task(void *task, __u32 size)
{
	struct weir_task all = {};
	__u64 ids = __weir_call_bare(WEIR_STUB_TASK_IDS, 0);

	all.pid = ids >> 32;
	all.tid = ids;
	if (size > offsetof(struct weir_task, uid)) {
		ids = bpf_get_current_uid_gid();
		all.uid = ids;
		all.gid = ids >> 32;
	}
	if (size > offsetof(struct weir_task, comm))
		bpf_get_current_comm(all.comm, sizeof(all.comm));
	if (size > offsetof(struct weir_task, cgroup))
		all.cgroup = bpf_get_current_cgroup_id();
	return bpf_probe_read_kernel(task, size < sizeof(all) ? size : sizeof(all), &all);
}

/* A perf counter on each CPU. EVENT is a name such as "page-faults" or "instructions". */
#define WEIR_COUNTER(name, event)                            \
	struct {                                             \
		__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); \
		__uint(key_size, sizeof(__u32));             \
		__uint(value_size, sizeof(__u32));           \
	} __weir_map_##name SEC(".maps");                    \
	char __weir_counter_##name[] SEC(WEIR_SECTION) = event

/* Reads this CPU's count into *VALUE. Returns 0, or a negative errno if it is not counting. */
#define weir_counter(name, value) __weir_read_counter(&__weir_map_##name, value)

__weir_inline long __weir_read_counter(void *map, __u64 *value)
{
	/* Some builds of Linux 6.12 offer tracing programs no bpf_perf_event_read_value(). */
	long count = bpf_perf_event_read(map, (__u32)-1); /* of this CPU */

	*value = count < 0 ? 0 : count;
	return count < 0 ? count : 0;
}

/* The spread of a number: summed in the kernel, printed at the end and stored in the file. */
#define WEIR_HISTOGRAM(name)                             \
	enum {                                           \
		__weir_histogram_id_##name = __COUNTER__ \
	};                                               \
	__u32 __weir_histogram_##name SEC(WEIR_SECTION) = __weir_histogram_id_##name

#define weir_histogram(name, value) \
	__weir_call(WEIR_STUB_HISTOGRAM, __weir_histogram_id_##name, (__u64)(value))
