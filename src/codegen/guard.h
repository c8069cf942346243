/* The tests that stand before a program's work, and the ids of tasks. */
#pragma once

#include "codegen/emit.h"

/* R0 = pid << 32 | tid of the current task in the recorder's namespace; 0 if it has none there. */
void emit_current_ids(struct program *p);
/* R0 = the id there of the task_struct in R1, which may be any number. */
void emit_task_tid(struct program *p);
void emit_task_pid(struct program *p);

/*
 * Jumps to OUTSIDE unless the run is on and the current task and CPU are in scope, as adjusted by
 * the terms `unscoped` and `no-inherit`. The recorder itself is always outside.
 */
void emit_scope_guard(struct program *p, const struct terms *terms, label outside);
/* The same for the task_struct in slot TASK, whatever CPU this is. */
void emit_task_guard(struct program *p, enum slot task, label outside);
/* Only whether the run is on. */
void emit_running_guard(struct program *p, label stopped);

void emit_gate_guard(struct program *p, label closed);
