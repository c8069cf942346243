/* The tests that stand before a program's work. */
#pragma once

#include "codegen/emit.h"
#include "codegen/task.h"

/*
 * Jumps to OUTSIDE unless the run is on and the current task and CPU are in scope, as adjusted by
 * the terms `unscoped` and `no-inherit`. The recorder itself is always outside. TERMS may be NULL.
 */
void emit_scope_guard(struct program *p, const struct terms *terms, label outside);
/* The same for the task_struct in slot TASK, whatever CPU this is. Adds slots. */
void emit_task_guard(struct program *p, enum slot task, label outside);
/* Only whether the run is on. */
void emit_running_guard(struct program *p, label stopped);

void emit_gate_guard(struct program *p, label closed);
void emit_own_gate_guard(struct program *p, u32 index, label closed);

/* Lets every PERIOD-th hit of WRITER through, counted over all CPUs; with 0 or 1, every one. */
void emit_period_guard(struct program *p, const struct stream_writer *writer, u64 period,
		       label skipped);
