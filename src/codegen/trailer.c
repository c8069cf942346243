#include "codegen/trailer.h"

#include "abi/goroutine.h"
#include "abi/python.h"
#include "abi/registers.h"
#include "abi/ring.h"
#include "codegen/appender.h"
#include "codegen/callee.h"
#include "codegen/stack_copy.h"
#include "codegen/user_task.h"

#include <linux/bpf_perf_event.h>
#include <linux/perf_event.h>

#define FRAMES_SIZE (PERF_MAX_STACK_DEPTH * sizeof(u64))
#define SPARE_SHARE 16

static bool has_stacks(const struct program *p, const struct stream_writer *writer)
{
	return writer->call_graph.mode >= CALL_GRAPH_FP && p->has_context;
}

/* The room that one trailer needs. */
static u32 room_for(const struct stream_writer *writer, enum trailer_kind kind)
{
	static const u32 sizes[] = {
		[TRAILER_PERIOD] = sizeof(u64),
		[TRAILER_KERNEL_FRAMES] = FRAMES_SIZE,
		[TRAILER_USER_FRAMES] = FRAMES_SIZE,
		[TRAILER_CALLER] = sizeof(u64),
		[TRAILER_USER_REGISTERS] = USER_REGISTERS_COUNT * sizeof(u64),
		[TRAILER_RETURNS] = sizeof(struct hijacked_returns) +
				    HIJACKED_RETURNS_MAX * sizeof(struct hijacked_return),
		[TRAILER_GO] = sizeof(struct go_trailer),
		[TRAILER_PYTHON] = 0,
	};

	return sizeof(struct trailer) +
	       (kind == TRAILER_USER_STACK ? copy_limit(writer) : sizes[kind]);
}

static void emit_period(struct appender *a, label skip)
{
	emit_restore(a->p, R0, SLOT_CONTEXT);
	emit_load(a->p, R0, R0, MEMBER(struct bpf_perf_event_data, sample_period));
	emit_word(a, TRAILER_PERIOD, R0, skip);
}

/*
 * These hooks unwind from inside the program, so it and its dispatcher come first. Arm's walk
 * starts at the helper's frame, and so meets the program twice.
 */
static u32 own_frames(const struct site *site)
{
	return site->hook == HOOK_RAW_TRACEPOINT || site->hook == HOOK_TP_BTF ||
			       site->hook == HOOK_FENTRY
		       ? 2 + HAS_LINK_REGISTER
		       : 0;
}

static void emit_frames(struct appender *a, enum trailer_kind kind, label skip)
{
	emit_words_address(a, R2, skip);
	emit_restore(a->p, R1, SLOT_CONTEXT);
	emit_set(a->p, R3, FRAMES_SIZE);
	emit_set(a->p, R4, kind == TRAILER_USER_FRAMES ? BPF_F_USER_STACK : own_frames(a->p->site));
	emit_call(a->p, BPF_FUNC_get_stack);
	emit_commit(a, kind, R0, skip);
}

static void emit_kernel_frames(struct appender *a, label skip)
{
	/* A user address means that the kernel was not doing anything. */
	emit_restore(a->p, R1, SLOT_RECORD);
	emit_load(a->p, R1, R1, MEMBER(struct record, ip));
	emit_jump_if(a->p, R1, BPF_JSGT, 0, skip);
	emit_frames(a, TRAILER_KERNEL_FRAMES, skip);
}

/* Go's runtime does much on a stack of its own, and only frame pointers lead back from there. */
static void emit_user_frames(struct appender *a, label skip)
{
	if (copies_stack(a->writer))
		emit_go_process(a->p, skip);
	emit_frames(a, TRAILER_USER_FRAMES, skip);
}

static void emit_caller(struct appender *a, label skip)
{
	emit_return_address(a->p);
	emit_word(a, TRAILER_CALLER, R0, skip);
}

static void emit_registers(struct appender *a, label skip)
{
	struct program *p = a->p;

	emit_user_task(p, R1, skip);
	emit_user_registers(p);
	emit_words_address(a, R1, skip);
	for (size_t i = 0; i < USER_REGISTERS_COUNT; i++) {
		emit_user_register(p, R2, R0, i);
		emit_store(p, R1, (s32)(i * sizeof(u64)), sizeof(u64), R2);
	}
	emit_set(p, R0, USER_REGISTERS_COUNT * sizeof(u64));
	emit_commit(a, TRAILER_USER_REGISTERS, R0, skip);
}

static void emit_returns(struct appender *a, label skip)
{
	struct program *p = a->p;
	label next = label_new(p), done = label_new(p);

	emit_user_task(p, R1, skip);
	emit_innermost_return(p, R0, skip);
	emit_user_stack_pointer(p);
	emit_save(p, SLOT_SCRATCH, R0);
	emit_user_task(p, R1, skip);
	emit_innermost_return(p, R0, skip);

	emit_words_address(a, R2, skip);
	emit_load(p, R1, R1, program_offset(p, "mm_struct", "uprobes_state.xol_area"), 8);
	emit_jump_if(p, R1, BPF_JEQ, 0, skip);
	emit_load(p, R1, R1, program_offset(p, "xol_area", "vaddr"), 8);
	emit_store(p, R2, MEMBER(struct hijacked_returns, trampoline), R1);
	emit_restore(p, R1, SLOT_SCRATCH);
	emit_store(p, R2, MEMBER(struct hijacked_returns, stack_pointer), R1);
	emit_alu(p, R2, BPF_ADD, sizeof(struct hijacked_returns));
	emit_set(p, R3, sizeof(struct hijacked_returns));

	label_place(p, next);
	emit_load(p, R1, R0, program_offset(p, "return_instance", "stack"), 8);
	emit_store(p, R2, MEMBER(struct hijacked_return, stack_pointer), R1);
	emit_load(p, R1, R0, program_offset(p, "return_instance", "orig_ret_vaddr"), 8);
	emit_store(p, R2, MEMBER(struct hijacked_return, address), R1);
	emit_alu(p, R2, BPF_ADD, sizeof(struct hijacked_return));
	emit_alu(p, R3, BPF_ADD, sizeof(struct hijacked_return));
	emit_load(p, R0, R0, program_offset(p, "return_instance", "next"), 8);
	emit_jump_if(p, R0, BPF_JEQ, 0, done);
	emit_jump_if(p, R3, BPF_JLT,
		     (s32)(room_for(a->writer, TRAILER_RETURNS) - sizeof(struct trailer)), next);

	label_place(p, done);
	emit_commit(a, TRAILER_RETURNS, R3, skip);
}

static void emit_go(struct appender *a, label skip)
{
	struct program *p = a->p;

	emit_running_g(p, skip);
	emit_user_word(p, G_THREAD);
	emit_go_process(p, skip);
	emit_load(p, R1, R4, MEMBER(struct go_process_slot, current_g));
	emit_alu_reg(p, R0, BPF_ADD, R1);
	emit_user_word(p, 0);
	emit_words_address(a, R1, skip);
	emit_store(p, R1, MEMBER(struct go_trailer, g), R0);
	emit_return_address(p);
	emit_words_address(a, R1, skip);
	emit_store(p, R1, MEMBER(struct go_trailer, caller), R0);
	emit_set(p, R0, sizeof(struct go_trailer));
	emit_commit(a, TRAILER_GO, R0, skip);
}

static void emit_python(struct appender *a, label skip)
{
	struct program *p = a->p;

	emit_words_address(a, R1, skip);
	emit_restore(p, R3, SLOT_RECORD);
	emit_load(p, R2, R3, MEMBER(struct record, span));
	emit_load(p, R3, R3, MEMBER(struct record, size));
	emit_alu_reg(p, R2, BPF_SUB, R3);
	emit_alu(p, R2, BPF_SUB, sizeof(struct trailer));
	emit_callee(p, R1, R2);
	emit_extend(p, R0, sizeof(int), false);
	emit_commit(a, TRAILER_PYTHON, R0, skip);
}

static void (*const emitters[])(struct appender *, label skip) = {
	[TRAILER_PERIOD] = emit_period,
	[TRAILER_KERNEL_FRAMES] = emit_kernel_frames,
	[TRAILER_USER_FRAMES] = emit_user_frames,
	[TRAILER_CALLER] = emit_caller,
	[TRAILER_USER_REGISTERS] = emit_registers,
	[TRAILER_USER_STACK] = emit_stack_copy,
	[TRAILER_RETURNS] = emit_returns,
	[TRAILER_GO] = emit_go,
	[TRAILER_PYTHON] = emit_python,
};

static bool is_wanted(const struct program *p, const struct stream_writer *writer,
		      enum trailer_kind kind)
{
	const struct site *site = p->site;

	if (kind == TRAILER_PERIOD)
		return site->hook == HOOK_SAMPLER && !writer->stream->format;
	if (!has_stacks(p, writer))
		return false;
	switch (kind) {
	case TRAILER_KERNEL_FRAMES:
		return site->hook != HOOK_UPROBE && !site->is_syscall;
	case TRAILER_USER_FRAMES:
		return !copies_stack(writer) || knows_go(p, writer);
	case TRAILER_GO:
		return knows_go(p, writer);
	case TRAILER_CALLER:
		return !copies_stack(writer) && site->hook == HOOK_UPROBE && site->caller_on_stack;
	case TRAILER_USER_REGISTERS:
		return copies_stack(writer) || HAS_LINK_REGISTER;
	case TRAILER_RETURNS:
		return kernel_has(p->runtime->kernel, FEATURE_UPROBES);
	case TRAILER_PYTHON:
		return p->runtime->callee && !p->is_crowded;
	default:
		return copies_stack(writer);
	}
}

u32 trailers_size(const struct program *p, const struct stream_writer *writer)
{
	u32 size = 0;

	for (enum trailer_kind kind = 0; kind < ARRAY_SIZE(emitters); kind++)
		size += is_wanted(p, writer, kind) ? room_for(writer, kind) : 0;
	return size;
}

/* In a small ring, a claim that large would often fail where the record itself would fit. */
u32 trailers_spare(const struct program *p, const struct stream_writer *writer, u32 span)
{
	u32 ring_size = writer->ring_set->ring_size, limit = MIN(ring_size, RECORD_MAX);
	u32 wanted = MIN(PYTHON_ROOM, ring_size / SPARE_SHARE);

	if (!is_wanted(p, writer, TRAILER_PYTHON) || span > limit)
		return 0;
	return MIN(wanted, limit - span);
}

bool trailers_vary(const struct program *p, const struct stream_writer *writer)
{
	return has_stacks(p, writer);
}

void emit_trailers(struct program *p, const struct stream_writer *writer, u32 bound)
{
	struct appender appender = {p, writer, bound};

	for (enum trailer_kind kind = 0; kind < ARRAY_SIZE(emitters); kind++) {
		if (!is_wanted(p, writer, kind))
			continue;

		label skip = label_new(p);

		emitters[kind](&appender, skip);
		label_place(p, skip);
		appender.bound += room_for(writer, kind);
	}
}
