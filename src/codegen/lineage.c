#include "codegen/lineage.h"

#include "codegen/guard.h"

#include <linux/sched.h>

#define IN_SCOPE offsetof(struct run_state, in_scope)
#define NOT_DESCENDANTS offsetof(struct run_state, not_descendants)

/* Sets or clears the bit of the thread id in TID. */
static void emit_mark(struct program *p, u32 set, enum reg tid, bool is_member)
{
	emit_move(p, R2, tid);
	emit_alu(p, R2, BPF_RSH, 3);
	emit_alu(p, R2, BPF_AND, TASK_IDS / 8 - sizeof(u64));
	emit_area(p, R1, &p->runtime->shared, set);
	emit_alu_reg(p, R1, BPF_ADD, R2);
	emit_move(p, R3, tid);
	emit_alu(p, R3, BPF_AND, 63);
	emit_set(p, R2, 1);
	emit_alu_reg(p, R2, BPF_LSH, R3);
	if (!is_member)
		emit_alu(p, R2, BPF_XOR, -1);
	emit_atomic(p, R1, 0, sizeof(u64), is_member ? BPF_OR : BPF_AND, R2);
}

#define CHILD R7
#define IS_THREAD R8

enum heirs {
	HEIRS_NONE,
	HEIRS_THREADS,
	HEIRS_ALL
};

/* R0 is the parent's thread id. */
static void emit_inheritance(struct program *p, u32 set, enum heirs heirs)
{
	label outside = label_new(p), done = label_new(p);

	if (heirs == HEIRS_NONE)
		emit_jump(p, outside);
	if (heirs == HEIRS_THREADS)
		emit_jump_if(p, IS_THREAD, BPF_JEQ, 0, outside);
	emit_bit_test(p, &p->runtime->shared, set, TASK_IDS, outside);
	emit_mark(p, set, CHILD, true);
	emit_jump(p, done);
	label_place(p, outside);
	emit_mark(p, set, CHILD, false);
	label_place(p, done);
}

void emit_birth_program(struct program *p)
{
	const struct scope *scope = p->runtime->scope;
	enum heirs heirs = scope->kind == SCOPE_THREADS ? HEIRS_NONE
			   : scope->no_inherit		? HEIRS_THREADS
							: HEIRS_ALL;
	label done = label_new(p);

	emit_load(p, IS_THREAD, R1, 8, 8);
	emit_alu(p, IS_THREAD, BPF_AND, CLONE_THREAD);
	emit_load(p, R1, R1, 0, 8);
	emit_task_tid(p);
	emit_jump_if(p, R0, BPF_JEQ, 0, done);
	emit_move(p, CHILD, R0);
	emit_current_tid(p);
	emit_inheritance(p, IN_SCOPE, heirs);
	emit_inheritance(p, NOT_DESCENDANTS, MIN(heirs, HEIRS_THREADS));
	label_place(p, done);
	emit_return(p);
}

void emit_exec_program(struct program *p)
{
	label done = label_new(p);

	emit_current_tid(p);
	emit_extend(p, R0, sizeof(u32), false);
	emit_state(p, R6, command_tid);
	emit_load(p, R1, R6, 0, sizeof(u32));
	emit_jump_if_reg(p, R0, BPF_JNE, R1, done);
	emit_store_value(p, R6, 0, sizeof(u32), (s32)NO_TASK);
	if (p->runtime->scope->kind == SCOPE_COMMAND) {
		emit_mark(p, IN_SCOPE, R0, true);
		emit_mark(p, NOT_DESCENDANTS, R0, true);
	}
	label_place(p, done);
	emit_return(p);
}
