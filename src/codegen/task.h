/* The ids of tasks as the recorder's pid namespace sees them; 0 for a task that it does not see. */
#pragma once

#include "codegen/emit.h"

/* Finds that namespace. Must come before any other program is generated. */
struct error *task_ids_init(struct runtime *runtime);

/* R0 = pid << 32 | tid of the current task. */
void emit_current_ids(struct program *p);
/* The same where only the low half is wanted: the high half is undefined. */
void emit_current_tid(struct program *p);

/* R0 = the id of the task_struct in TASK, which may be any number. These add a slot. */
void emit_task_tid(struct program *p, enum reg task);
void emit_task_pid(struct program *p, enum reg task);
