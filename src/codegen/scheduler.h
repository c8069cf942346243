/*
 * The programs behind off-CPU time. Their hooks fire for every task on the machine, so each first
 * looks at a thread's mark and usually leaves. Of a task out of scope they report only that.
 */
#pragma once

#include "codegen/emit.h"
#include "runtime/windows.h"

/* A pair of tracepoints, NAME_entry and NAME_exit, between which an interrupt runs. */
struct interrupt_hook {
	const char *name;
	u32 level;
	u32 interrupt;
};

extern const struct interrupt_hook interrupt_hooks[]; /* ends with a NULL name */

struct scheduler_watch {
	const struct thread_marks *marks;
	const struct area *notes;		 /* struct cpu_notes for each CPU */
	const struct stream_writer *writer;	 /* struct scheduling */
	const struct stream_writer *bare_writer; /* the same without stacks */
	bool watches_all; /* in scope while the gate is open, in a window or not */
	const struct interrupt_hook *hook;
};

/* Whole programs: for sched_switch, for sched_waking, and for the two ends of the watch's hook. */
typedef void scheduler_emitter(struct program *p, const struct scheduler_watch *watch);

scheduler_emitter emit_switch_program;
scheduler_emitter emit_waking_program;
scheduler_emitter emit_interrupt_entry_program;
scheduler_emitter emit_interrupt_exit_program;
