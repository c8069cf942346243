/*
 * What weir's own programs are written with.
 *
 * A stub is a call that codegen/ replaces with code when the program is loaded, so the scope and
 * the ring protocol have one implementation. An INDEX is a constant that picks from the program's
 * struct bindings. A stub whose index is not bound yields 0, and the verifier drops what that rules
 * out. So it does for the members of `config`, which are constants to it.
 */
#pragma once

#include "abi/ring.h"
#include "abi/state.h"
#include "abi/stubs.h"

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include <weir/stubs.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Marks a program. Its loader decides where it goes. */
#define PROGRAM SEC(BUILTIN_SECTION)
/* Declares `config`, which builtin_new() fills. */
#define CONFIG(type) const volatile type config SEC(BUILTIN_CONFIG_SECTION)

#define STUB(operation, index, result, ...) \
	((result(*)(__VA_ARGS__))(long)WEIR_STUB(operation, index))

struct task_struct;

#define run_state() STUB(STUB_RUN_STATE, 0, struct run_state *, void)()

/* Whether the run is on, and the current task and CPU are in its scope. */
#define in_scope() STUB(STUB_IN_SCOPE, 0, long, void)()
/* The same of any task, on whatever CPU. */
#define task_in_scope(task) STUB(STUB_TASK_IN_SCOPE, 0, long, const struct task_struct *)(task)

/* Ids in the recorder's namespace, or 0 for a task that it does not see. */
#define current_ids() STUB(STUB_CURRENT_IDS, 0, u64, void)() /* pid << 32 | tid */
#define task_tid(task) STUB(STUB_TASK_TID, 0, u64, const struct task_struct *)(task)

/*
 * An area that has one copy; a given copy or this CPU's, which the verifier wants tested for NULL.
 */
#define area(index) STUB(STUB_AREA, index, void *, void)()
#define area_at(index, copy) STUB(STUB_AREA_AT, index, void *, u64)(copy)
#define cpu_area(index) STUB(STUB_CPU_AREA, index, void *, void)()

/* Adds to this CPU's copy of an area that is a histogram; to a struct histogram_counts anywhere. */
#define histogram_add(index, value) STUB(STUB_HISTOGRAM_ADD, index, long, u64)(value)
#define histogram_count(counts, value) \
	STUB(STUB_HISTOGRAM_COUNT, 0, long, void *, u64)(counts, value)

/*
 * Claims a record of the current task, whose payload is not cleared; or counts a loss and yields
 * NULL. Every path must then close it, with the size that its payload has come to, or cancel it.
 * Closing adds the current task's stacks, if its stream has them.
 */
#define record_open(context, index) STUB(STUB_RECORD_OPEN, index, struct record *, void *)(context)
#define record_close(context, index, record, size) \
	STUB(STUB_RECORD_CLOSE, index, long, void *, struct record *, u64)(context, record, size)
#define record_cancel(index, record) STUB(STUB_RECORD_CANCEL, index, long, struct record *)(record)
/* Counts a loss without a claim. */
#define record_lose(index) STUB(STUB_RECORD_LOSE, index, long, void)()
/* Wakes the reader now. */
#define ring_doorbell() STUB(STUB_DOORBELL, 0, long, void)()

/* Code that depends on the user's text, such as a filter. */
#define splice(context, index, argument) \
	STUB(STUB_SPLICE, index, u64, void *, u64)(context, (u64)(argument))
