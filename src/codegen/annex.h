/* The parts of a record that follow its payload: the period and the stacks. */
#pragma once

#include "codegen/emit.h"

/* The most that OUTLET's annexes can take at this program's site; 0 if it has none. */
u32 annexes_size(const struct program *p, const struct outlet *outlet);
/* Whether they can take less than that. */
bool annexes_vary(const struct program *p, const struct outlet *outlet);

/* Appends them to the open record, whose `size` is at most BOUND, and adds to that size. */
void emit_annexes(struct program *p, const struct outlet *outlet, u32 bound);

/* R0 = the current task's registers from its last entry into the kernel, as a typed pointer. */
void emit_user_registers(struct program *p);
