/*
 * The two programs that keep the scope's sets of tasks exact. Nothing is done when a task exits:
 * each new task's bits are set or cleared at its birth, so a reused id is never mistaken.
 */
#pragma once

#include "codegen/program.h"

/* For task_newtask. */
void emit_birth_program(struct program *p);
/* For sched_process_exec: the command joins the scope once it is no longer weir. */
void emit_exec_program(struct program *p);
