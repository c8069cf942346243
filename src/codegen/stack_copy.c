#include "codegen/stack_copy.h"

#include "abi/goroutine.h"
#include "abi/registers.h"
#include "codegen/user_task.h"

#define COPY_STEP 4096	       /* no page is smaller */
#define GO_COPY_MAX (48 * KIB) /* a larger copy may need all the room that a record has */

bool copies_stack(const struct stream_writer *writer)
{
	return writer->call_graph.mode == CALL_GRAPH_DWARF;
}

u32 copy_limit(const struct stream_writer *writer)
{
	return ROUND_UP(writer->call_graph.copy_size ?: STACK_COPY_DEFAULT, 8);
}

bool knows_go(const struct program *p, const struct stream_writer *writer)
{
	return p->runtime->goroutines && !p->is_crowded &&
	       kernel_has(p->runtime->kernel, FEATURE_USER_READS) &&
	       (!copies_stack(writer) || copy_limit(writer) <= GO_COPY_MAX);
}

/* VALUE = the lesser of itself and LIMIT. Clobbers nothing else. */
static void emit_at_most(struct program *p, enum reg value, enum reg limit)
{
	label done = label_new(p);

	emit_jump_if_reg(p, value, BPF_JLE, limit, done);
	emit_move(p, value, limit);
	label_place(p, done);
}

/* R0 = the end of the stack that the thread's g has, or 0. */
static void emit_go_stack_end(struct appender *a)
{
	struct program *p = a->p;
	label is_other = label_new(p), done = label_new(p);

	if (knows_go(p, a->writer)) {
		emit_running_g(p, is_other);
		emit_user_word(p, G_STACK_END);
		emit_jump(p, done);
	}
	label_place(p, is_other);
	emit_set(p, R0, 0);
	label_place(p, done);
}

/*
 * SLOT_SCRATCH = the stack pointer, and R0 = how much above it is worth copying. The main thread's
 * stack ends at its arguments, another's at its thread-local storage, and Go's where its g says.
 */
static void emit_live_stack_size(struct appender *a, label skip)
{
	struct program *p = a->p;

	emit_go_stack_end(a);
	emit_save(p, SLOT_SCRATCH, R0);
	emit_user_stack_pointer(p);
	emit_restore(p, R1, SLOT_SCRATCH);
	emit_save(p, SLOT_SCRATCH, R0);
	emit_alu_reg(p, R1, BPF_SUB, R0);
	emit_set(p, R0, copy_limit(a->writer));
	emit_at_most(p, R0, R1);
	emit_restore(p, R1, SLOT_RECORD);
	emit_store(p, R1, MEMBER(struct record, bytes_to_copy), R0);

	emit_user_task(p, R1, skip);
	emit_load(p, R1, R1, program_offset(p, "mm_struct", "start_stack"), 8);
	emit_load(p, R2, R0, program_offset(p, "task_struct", TASK_THREAD_POINTER), 8);
	emit_restore(p, R3, SLOT_SCRATCH);
	emit_alu_reg(p, R1, BPF_SUB, R3);
	emit_alu_reg(p, R2, BPF_SUB, R3);
	emit_restore(p, R0, SLOT_RECORD);
	emit_load(p, R0, R0, MEMBER(struct record, bytes_to_copy));
	emit_at_most(p, R0, R1);
	emit_at_most(p, R0, R2);
	emit_alu(p, R0, BPF_AND, ~7);
}

/* Copies from SLOT_SCRATCH up to the end of its page. One that is not in memory reads as zeroes. */
static void emit_copy_step(struct appender *a, label done)
{
	struct program *p = a->p;

	emit_restore(p, R4, SLOT_RECORD);
	emit_load(p, R2, R4, MEMBER(struct record, bytes_to_copy));
	emit_jump_if(p, R2, BPF_JEQ, 0, done);
	emit_restore(p, R3, SLOT_SCRATCH);
	emit_move(p, R0, R3);
	emit_alu(p, R0, BPF_XOR, -1);
	emit_alu(p, R0, BPF_AND, COPY_STEP - 1);
	emit_alu(p, R0, BPF_ADD, 1);
	emit_at_most(p, R0, R2);
	emit_jump_if(p, R0, BPF_JGT, COPY_STEP, done);
	emit_alu_reg(p, R2, BPF_SUB, R0);
	emit_store(p, R4, MEMBER(struct record, bytes_to_copy), R2);
	emit_move(p, R2, R3);
	emit_alu_reg(p, R2, BPF_ADD, R0);
	emit_save(p, SLOT_SCRATCH, R2);

	emit_end_address(a, R1, done);
	emit_growth(p, R0);
	emit_move(p, R2, R0);
	emit_call(p, BPF_FUNC_probe_read_user);
}

void emit_stack_copy(struct appender *a, label skip)
{
	struct program *p = a->p;
	struct appender grown = {p, a->writer,
				 a->bound + sizeof(struct trailer) + copy_limit(a->writer)};

	emit_live_stack_size(a, skip);
	emit_header(a, TRAILER_USER_STACK, R0, skip);
	emit_restore(p, R1, SLOT_RECORD);
	emit_store(p, R1, MEMBER(struct record, bytes_to_copy), R0);
	emit_set(p, R1, sizeof(struct trailer));
	emit_growth(p, R1);
	for (u32 copied = 0; copied < copy_limit(a->writer) + COPY_STEP; copied += COPY_STEP)
		emit_copy_step(&grown, skip);
}
