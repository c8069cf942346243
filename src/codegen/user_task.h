/* Reads the user side of the current task: its registers, its memory and its goroutine. */
#pragma once

#include "codegen/emit.h"

/* R0 = the current task, and MEMORY its address space, unless it has none. */
void emit_user_task(struct program *p, enum reg memory, label none);

/* R0 = its registers from its last entry into the kernel, as a typed pointer. */
void emit_user_registers(struct program *p);
/* TO = one of those REGISTERS, by its INDEX in abi/registers.h. Clobbers nothing else. */
void emit_user_register(struct program *p, enum reg to, enum reg registers, size_t index);
/* R0 = that. */
void emit_user_stack_pointer(struct program *p);
/* R0 = that, if a function has just been called. Clobbers SLOT_SCRATCH. */
void emit_return_address(struct program *p);

/* R0 = the word of user memory at R0 + OFFSET, or 0. Clobbers SLOT_SCRATCH. */
void emit_user_word(struct program *p, s32 offset);

/* R0 = TASK's innermost pending uretprobe, unless it has none. Clobbers nothing else. */
void emit_innermost_return(struct program *p, enum reg task, label none);

/* R4 = the slot of the open record's process, if that runs Go. Clobbers R1 and R2. */
void emit_go_process(struct program *p, label is_other);
/* R0 = the g that the thread runs as, which is one of its own while it is on a system stack. */
void emit_running_g(struct program *p, label skip);
