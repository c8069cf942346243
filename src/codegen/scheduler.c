#include "codegen/scheduler.h"

#include "abi/scheduler.h"
#include "codegen/guard.h"
#include "codegen/record.h"
#include "codegen/window.h"

#define TASK_DEAD 0x80

#define TASK R6	 /* the watched thread */
#define MARK R7	 /* the address of its mark */
#define OTHER R8 /* the task on the other side of a switch, or an interrupt */
#define RECORD R9

#define REPORTED(member)                                                   \
	RECORD_FIELD(FORMAT_PREFIX + offsetof(struct scheduling, member)), \
		sizeof(((struct scheduling *)0)->member)

/* On aarch64 the interrupts between processors are devices' like any other. */
const struct interrupt_hook interrupt_hooks[] = {
	{"hrtimer_expire", LEVEL_TIMER, INTERRUPT_TIMER},
	{"irq_handler", LEVEL_HARD, INTERRUPT_DEVICE},
	{"softirq", LEVEL_SOFT, INTERRUPT_SOFT},
#if defined(__x86_64__)
	{"call_function", LEVEL_HARD, INTERRUPT_CALL},
	{"call_function_single", LEVEL_HARD, INTERRUPT_CALL},
	{"irq_work", LEVEL_HARD, INTERRUPT_WORK},
#endif
	{},
};

static void emit_context_word(struct program *p, enum reg to, s32 index)
{
	emit_restore(p, to, SLOT_CONTEXT);
	emit_load(p, to, to, index * (s32)sizeof(u64), sizeof(u64));
}

static void emit_root_tid(struct program *p, enum reg task)
{
	emit_load(p, R0, task, program_offset(p, "task_struct", "pid"), sizeof(u32));
}

/* Sets MARK for TASK and R0 to what it holds, unless TASK is a CPU's idle task. */
static void emit_mark(struct program *p, const struct scheduler_watch *watch, label idle)
{
	emit_root_tid(p, TASK);
	emit_jump_if(p, R0, BPF_JEQ, 0, idle);
	emit_mark_address(p, watch->marks);
	emit_move(p, MARK, R1);
	emit_load(p, R0, MARK, 0, sizeof(u32));
}

static void emit_away_guard(struct program *p, const struct scheduler_watch *watch, label present)
{
	emit_mark(p, watch, present);
	emit_alu(p, R0, BPF_AND, MARK_AWAY);
	emit_jump_if(p, R0, BPF_JEQ, 0, present);
}

static void emit_set_away(struct program *p, bool is_away)
{
	emit_set(p, R0, is_away ? MARK_AWAY : ~MARK_AWAY);
	emit_atomic(p, MARK, 0, sizeof(u32), is_away ? BPF_OR : BPF_AND, R0);
}

static void emit_scope_of(struct program *p, enum reg task, label outside)
{
	emit_save(p, SLOT_ARGUMENT, task);
	emit_task_guard(p, SLOT_ARGUMENT, outside);
}

/* Opens a zeroed record about TASK, or for a handover about no thread. */
static void emit_open(struct program *p, const struct stream_writer *writer, enum move move,
		      label lost)
{
	emit_record_open(p, writer, sizeof(struct scheduling), lost);
	emit_move(p, RECORD, R0);
	for (size_t at = 0; at < sizeof(struct scheduling); at += sizeof(u64))
		emit_store_value(p, RECORD, RECORD_FIELD(FORMAT_PREFIX + at), sizeof(u64), 0);
	emit_store_value(p, RECORD, REPORTED(move), move);
	if (move != MOVE_HANDOVER) {
		emit_move(p, R1, TASK);
		emit_task_tid(p);
		emit_store(p, RECORD, REPORTED(tid), R0);
	}
}

/* The same, in the context of a task that may be out of scope. Nothing of that one gets in. */
static void emit_open_anonymously(struct program *p, const struct scheduler_watch *watch,
				  enum move move, label lost)
{
	emit_open(p, watch->bare_writer, move, lost);
	emit_store_value(p, RECORD, MEMBER(struct record, tid), 0);
	emit_store_value(p, RECORD, MEMBER(struct record, pid), 0);
}

/* Says in the record who OTHER is. */
static void emit_other_task(struct program *p)
{
	label done = label_new(p);

	emit_store_value(p, RECORD, REPORTED(cause), CAUSE_IDLE);
	emit_root_tid(p, OTHER);
	emit_jump_if(p, R0, BPF_JEQ, 0, done);
	emit_store_value(p, RECORD, REPORTED(cause), CAUSE_OUTSIDE);
	emit_scope_of(p, OTHER, done);
	emit_move(p, R1, OTHER);
	emit_task_tid(p);
	emit_jump_if(p, R0, BPF_JEQ, 0, done);
	emit_store(p, RECORD, REPORTED(other_tid), R0);
	emit_move(p, R1, OTHER);
	emit_task_pid(p);
	emit_store(p, RECORD, REPORTED(other_pid), R0);
	emit_store_value(p, RECORD, REPORTED(cause), CAUSE_TASK);
	label_place(p, done);
}

static void emit_departure(struct program *p, const struct scheduler_watch *watch, label done)
{
	s32 state = program_offset(p, "task_struct", "__state");
	label preempted = label_new(p), described = label_new(p);

	emit_context_word(p, TASK, 1);
	emit_mark(p, watch, done);
	if (watch->watches_all) {
		emit_gate_guard(p, done);
	} else {
		emit_alu(p, R0, BPF_AND, MARK_WINDOWS);
		emit_jump_if(p, R0, BPF_JEQ, 0, done);
	}
	emit_load(p, R0, TASK, state, sizeof(u32));
	emit_jump_if(p, R0, BPF_JSET, TASK_DEAD, done);
	emit_scope_guard(p, NULL, done);
	emit_open(p, watch->writer, MOVE_BLOCKED, done);

	/* A thread that is preempted on its way to sleep has its state set, but stays runnable. */
	emit_context_word(p, R0, 0);
	emit_jump_if(p, R0, BPF_JNE, 0, preempted);
	emit_load(p, R0, TASK, state, sizeof(u32));
	emit_jump_if(p, R0, BPF_JNE, 0, described);
	label_place(p, preempted);
	emit_store_value(p, RECORD, REPORTED(move), MOVE_PREEMPTED);
	emit_cpu_area(p, watch->notes, described);
	emit_store_value(p, R0, MEMBER(struct cpu_notes, handovers_left), HANDOVERS_FOLLOWED);
	label_place(p, described);
	emit_record_close(p, watch->writer, sizeof(struct scheduling));
	emit_set_away(p, true);
}

static void emit_arrival(struct program *p, const struct scheduler_watch *watch, label done)
{
	emit_context_word(p, TASK, 2);
	emit_away_guard(p, watch, done);
	emit_set_away(p, false);
	emit_scope_of(p, TASK, done);
	emit_open_anonymously(p, watch, MOVE_RESUMED, done);
	emit_context_word(p, OTHER, 1);
	emit_other_task(p);
	emit_record_close(p, watch->bare_writer, sizeof(struct scheduling));
}

static void emit_handover(struct program *p, const struct scheduler_watch *watch, label done)
{
	label busy = label_new(p);

	emit_cpu_area(p, watch->notes, done);
	emit_load(p, R1, R0, MEMBER(struct cpu_notes, handovers_left));
	emit_jump_if(p, R1, BPF_JEQ, 0, done);
	emit_move(p, R2, R0);
	emit_alu(p, R1, BPF_SUB, 1);
	emit_context_word(p, OTHER, 2);
	emit_root_tid(p, OTHER);
	emit_jump_if(p, R0, BPF_JNE, 0, busy);
	emit_set(p, R1, 0);
	label_place(p, busy);
	emit_store(p, R2, MEMBER(struct cpu_notes, handovers_left), R1);

	emit_running_guard(p, done);
	emit_open_anonymously(p, watch, MOVE_HANDOVER, done);
	emit_other_task(p);
	emit_record_close(p, watch->bare_writer, sizeof(struct scheduling));
}

void emit_switch_program(struct program *p, const struct scheduler_watch *watch)
{
	static void (*const parts[])(struct program *, const struct scheduler_watch *,
				     label done) = {
		emit_departure,
		emit_arrival,
		emit_handover,
	};

	emit_entry(p);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		label done = label_new(p);

		parts[i](p, watch, done);
		label_place(p, done);
	}
	emit_return(p);
}

/* A wake-up by the interrupt in OTHER or, if that is 0, by a task out of scope. */
static void emit_anonymous_waking(struct program *p, const struct scheduler_watch *watch,
				  label lost)
{
	label by_interrupt = label_new(p), described = label_new(p);

	emit_open_anonymously(p, watch, MOVE_WOKEN, lost);
	emit_store_value(p, RECORD, REPORTED(cause), CAUSE_OUTSIDE);
	emit_jump_if(p, OTHER, BPF_JNE, 0, by_interrupt);
	/* The idle task wakes nobody, so there it is an interrupt that has no tracepoint. */
	emit_call(p, BPF_FUNC_get_current_pid_tgid);
	emit_jump_if(p, R0, BPF_JNE, 0, described);

	label_place(p, by_interrupt);
	emit_store_value(p, RECORD, REPORTED(cause), CAUSE_INTERRUPT);
	emit_store(p, RECORD, REPORTED(interrupt), OTHER);
	emit_jump_if(p, OTHER, BPF_JSGE, 0, described);
	emit_store_value(p, RECORD, REPORTED(interrupt), INTERRUPT_DEVICE);
	emit_address(p, R1, RECORD,
		     RECORD_FIELD(FORMAT_PREFIX + offsetof(struct scheduling, device)));
	emit_set(p, R2, sizeof(((struct scheduling *)0)->device));
	emit_move(p, R3, OTHER);
	emit_call(p, BPF_FUNC_probe_read_kernel_str);
	label_place(p, described);
	emit_record_close(p, watch->bare_writer, sizeof(struct scheduling));
}

void emit_waking_program(struct program *p, const struct scheduler_watch *watch)
{
	label anonymous = label_new(p), lost = label_new(p), done = label_new(p);

	emit_entry(p);
	emit_context_word(p, TASK, 0);
	emit_away_guard(p, watch, done);
	emit_scope_of(p, TASK, done);
	emit_cpu_area(p, watch->notes, done);
	for (s32 level = 0; level < LEVEL_COUNT; level++) {
		emit_load(p, OTHER, R0, MEMBER(struct cpu_notes, interrupts[level]));
		emit_jump_if(p, OTHER, BPF_JNE, 0, anonymous);
	}
	emit_current_ids(p);
	emit_jump_if(p, R0, BPF_JEQ, 0, anonymous);
	emit_scope_guard(p, NULL, anonymous);
	emit_open(p, watch->writer, MOVE_WOKEN, lost);
	emit_record_close(p, watch->writer, sizeof(struct scheduling));
	emit_jump(p, done);

	label_place(p, anonymous);
	emit_anonymous_waking(p, watch, lost);
	emit_jump(p, done);

	/* Without its wake-up the wait could not be divided, so its end is not reported either. */
	label_place(p, lost);
	emit_set_away(p, false);
	label_place(p, done);
	emit_return(p);
}

/* Makes OTHER what runs on the hook's level of this CPU, and returns. */
static void emit_set_level(struct program *p, const struct scheduler_watch *watch, label done)
{
	emit_cpu_area(p, watch->notes, done);
	emit_store(p, R0, MEMBER(struct cpu_notes, interrupts[watch->hook->level]), OTHER);
	label_place(p, done);
	emit_return(p);
}

void emit_interrupt_entry_program(struct program *p, const struct scheduler_watch *watch)
{
	label done = label_new(p);

	emit_entry(p);
	emit_running_guard(p, done); /* by then the exit is attached too */
	if (watch->hook->interrupt == INTERRUPT_DEVICE) {
		emit_context_word(p, R0, 1);
		emit_peek(p, R0, program_offset(p, "irqaction", "name"), 8);
		emit_move(p, OTHER, R0);
	} else if (watch->hook->interrupt == INTERRUPT_SOFT) {
		emit_context_word(p, OTHER, 0);
		emit_extend(p, OTHER, 1, false);
		emit_alu(p, OTHER, BPF_ADD, INTERRUPT_SOFT);
	} else {
		emit_set(p, OTHER, watch->hook->interrupt);
	}
	emit_set_level(p, watch, done);
}

void emit_interrupt_exit_program(struct program *p, const struct scheduler_watch *watch)
{
	emit_set(p, OTHER, 0);
	emit_set_level(p, watch, label_new(p));
}
