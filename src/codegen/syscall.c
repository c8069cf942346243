/*
 * The entry leaves the call in the task's state, and the exit reports from there. So an exit record
 * repeats the arguments and names its entry by time: it is never paired wrongly, and if the entry
 * was lost or could not read its inputs, the exit copies them and stands alone.
 */
#include "codegen/syscall.h"

#include "codegen/fetch.h"
#include "codegen/guard.h"
#include "codegen/histogram.h"
#include "codegen/predicate.h"
#include "codegen/record.h"
#include "codegen/syscall_pieces.h"
#include "probe/registers.h"
#include "syscalls/record.h"

#include <errno.h>
#include <signal.h>

#define REGISTERS_IN_CONTEXT 0
#define RESULT_IN_CONTEXT sizeof(u64)

#define IN_RECORD(base, member) \
	base, offsetof(struct record, payload) + MEMBER(struct syscall_record, member)

static void emit_from_context(struct program *p, enum reg to, s32 offset)
{
	emit_restore(p, to, SLOT_CONTEXT);
	emit_load(p, to, to, offset, sizeof(u64));
}

/* RULE = the rule at the index in R8. */
static void emit_rule(struct program *p, const struct syscall_setup *setup)
{
	emit_move(p, R1, R8);
	emit_alu(p, R1, BPF_AND, 2 * RULES_PER_ABI - 1);
	emit_alu(p, R1, BPF_MUL, sizeof(struct syscall_rule));
	emit_area(p, RULE, setup->rules, 0);
	emit_alu_reg(p, RULE, BPF_ADD, R1);
}

/* RULE = the rule for the current call, and R8 its index. */
static void emit_find_rule(struct program *p, const struct syscall_setup *setup)
{
	label known = label_new(p), compat = label_new(p), found = label_new(p);

	emit_call_number(p);
	emit_move(p, R8, R0);
	emit_jump_if(p, R8, BPF_JLT, RULE_UNKNOWN, known);
	emit_set(p, R8, RULE_UNKNOWN);
	label_place(p, known);
	emit_native_call_guard(p, compat);
	emit_jump(p, found);
	label_place(p, compat);
	emit_alu(p, R8, BPF_ADD, RULES_PER_ABI);
	label_place(p, found);

	/* By way of memory that it does not follow, or the verifier would take each path to the
	 * end. */
	emit_store(p, FP, slot_offset(p, SLOT_SCRATCH) + 2, sizeof(u16), R8);
	emit_load(p, R8, FP, slot_offset(p, SLOT_SCRATCH) + 2, sizeof(u16));
	emit_rule(p, setup);
}

/* STATE = the current task's, or NULL. */
static void emit_task_state(struct program *p, const struct syscall_setup *setup, u32 flags)
{
	emit_call(p, BPF_FUNC_get_current_task_btf);
	emit_map(p, R1, setup->states);
	emit_move(p, R2, R0);
	emit_set(p, R3, 0);
	emit_set(p, R4, flags);
	emit_call(p, BPF_FUNC_task_storage_get);
	emit_move(p, STATE, R0);
}

static s32 register_of_compat_argument(struct program *p, size_t index, bool at_exit)
{
#if defined(__x86_64__)
	static const char *const names[] = {"bx", "cx", "dx", "si", "di", "bp"};

	return program_offset(p, "pt_regs", names[index]);
#else
	return register_of_syscall_argument(index, at_exit);
#endif
}

static void emit_arguments(struct program *p, bool at_exit)
{
	label compat = label_new(p), done = label_new(p);

	emit_from_context(p, R2, REGISTERS_IN_CONTEXT);
	emit_load(p, R1, IN_RULE(abi));
	emit_store(p, IN_STATE(call.abi), R1);
	emit_jump_if(p, R1, BPF_JNE, ABI_NATIVE, compat);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS_MAX; i++) {
		emit_load(p, R1, R2, register_of_syscall_argument(i, at_exit), sizeof(u64));
		emit_store(p, IN_STATE(call.arguments[i]), R1);
	}
	emit_jump(p, done);
	label_place(p, compat);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS_MAX; i++) {
		emit_load(p, R1, R2, register_of_compat_argument(p, i, at_exit), sizeof(u32));
		emit_store(p, IN_STATE(call.arguments[i]), R1);
	}
	label_place(p, done);
}

/* Puts the current call, whose rule has the index in R8, into the task's state. */
static void emit_open_call(struct program *p, const struct syscall_setup *setup, bool at_exit,
			   label failed)
{
	label found = label_new(p);

	emit_task_state(p, setup, BPF_LOCAL_STORAGE_GET_F_CREATE);
	emit_jump_if(p, STATE, BPF_JNE, 0, found);
	emit_tally(p, setup->entries);
	emit_jump(p, failed);

	label_place(p, found);
	emit_store(p, IN_STATE(rule), R8);
	emit_store_value(p, IN_STATE(is_open), true);
	emit_store_value(p, IN_STATE(room), -1);
	emit_store_value(p, IN_STATE(status), at_exit ? CALL_INCOMPLETE : 0);
	emit_store_value(p, IN_STATE(call.flags), at_exit ? SYSCALL_UNDERWAY : 0);
	emit_call_number(p);
	emit_store(p, IN_STATE(call.number), R0);
	if (!setup->tallies)
		emit_arguments(p, at_exit);
}

/* Tests the rule's filter, if this is the place for it. */
static void emit_filters(struct program *p, const struct syscall_setup *setup, bool at_exit,
			 label rejected)
{
	label passed = label_new(p);

	for (size_t i = 0; i < setup->filter_count; i++) {
		if (setup->filters[i].needs_result != at_exit)
			continue;

		label other = label_new(p);

		emit_load(p, R0, IN_RULE(filter));
		emit_jump_if(p, R0, BPF_JNE, (s32)i + 1, other);
		emit_condition(p, setup->filters[i].condition, rejected);
		emit_jump(p, passed);
		label_place(p, other);
	}
	label_place(p, passed);
}

/* The command is in scope only once it has called exec, but that call is the first to show. */
static void emit_scope_or_first_exec(struct program *p, const struct syscall_setup *setup,
				     label outside)
{
	const struct scope *scope = p->runtime->scope;
	label elsewhere = label_new(p), inside = label_new(p);

	if (scope->kind != SCOPE_COMMAND || scope->has_cpus || scope->has_uid || scope->cgroup) {
		emit_scope_guard(p, setup->terms, outside);
		return;
	}
	emit_scope_guard(p, setup->terms, elsewhere);
	emit_jump(p, inside);
	label_place(p, elsewhere);
	emit_need_bits(p, IN_RULE(flags), RULE_EXECS, outside);
	emit_running_guard(p, outside);
	emit_current_tid(p);
	emit_extend(p, R0, sizeof(u32), false);
	emit_jump_if(p, R0, BPF_JEQ, 0, outside);
	emit_state(p, R1, command_tid);
	emit_load(p, R1, R1, 0, sizeof(u32));
	emit_jump_if_reg(p, R0, BPF_JNE, R1, outside);
	label_place(p, inside);
}

static void emit_gate(struct program *p, const struct terms *terms, label closed)
{
	if (!terms->ungated)
		emit_gate_guard(p, closed);
}

/* Fills in the fixed part of the open record and hands it over. */
static void emit_close(const struct piece_writer *writer, const struct stream_writer *stream_writer)
{
	struct program *p = writer->p;

	emit_load(p, R0, IN_STATE(used));
	emit_move(p, R1, R0);
	emit_alu(p, R1, BPF_LSH, 16);
	emit_alu(p, R1, BPF_OR, (s32)(FORMAT_PREFIX + writer->start));
	emit_restore(p, R2, SLOT_RECORD);
	emit_store(p, IN_RECORD(R2, pieces), R1);
	emit_load(p, R1, IN_STATE(call.number));
	emit_store(p, IN_RECORD(R2, number), R1);
	for (s32 at = offsetof(struct syscall_record, abi); at < (s32)writer->start;
	     at += sizeof(u64)) {
		emit_load(p, R1, STATE, at, sizeof(u64));
		emit_store(p, R2, (s32)offsetof(struct record, payload) + at, sizeof(u64), R1);
	}
	emit_alu(p, R0, BPF_ADD, (s32)writer->start);
	emit_record_close_short(p, stream_writer, writer->start + writer->setup->room);
}

static void emit_pieces(const struct piece_writer *writer)
{
	if (writer->setup->copies_descriptors)
		emit_descriptor_files(writer);
	emit_copies(writer);
}

/* Gives the open record up unless the call touches a wanted path. Falls through if it does not. */
static void emit_path_test(const struct piece_writer *writer,
			   const struct stream_writer *stream_writer, label wanted)
{
	struct program *p = writer->p;

	if (!writer->setup->paths)
		emit_jump(p, wanted);
	emit_load(p, R1, IN_STATE(status));
	emit_jump_if(p, R1, BPF_JSET, CALL_MATCHED, wanted);
	emit_record_cancel(p, stream_writer);
}

/* Falls through if the call is still open, but without an entry record. */
static void emit_entry_record(struct program *p, const struct syscall_setup *setup, label lost,
			      label done)
{
	const struct piece_writer writer = {p, setup, false, SYSCALL_ENTRY_SIZE};
	label wanted = label_new(p), undecided = label_new(p);

	emit_record_open(p, setup->entries, writer.start + setup->room, lost);
	emit_load(p, R1, R0, MEMBER(struct record, time));
	emit_store(p, IN_STATE(call.start), R1);
	emit_store_value(p, IN_STATE(moment), MOMENT_ENTRY);
	emit_store_value(p, IN_STATE(used), 0);
	emit_pieces(&writer);
	emit_path_test(&writer, setup->entries, wanted);

	/* The path may yet turn up in a page that was missing, or as that of the result. */
	emit_load(p, R1, IN_STATE(status));
	emit_jump_if(p, R1, BPF_JSET, CALL_INCOMPLETE, undecided);
	emit_load(p, R1, IN_RULE(descriptors[DESCRIPTORS_MAX - 1].moments));
	emit_jump_if(p, R1, BPF_JNE, 0, undecided);
	emit_store_value(p, IN_STATE(is_open), false);
	emit_jump(p, done);

	label_place(p, wanted);
	emit_close(&writer, setup->entries);
	emit_jump(p, done);
	label_place(p, undecided);
}

void emit_syscall_entry(struct program *p, const struct syscall_setup *setup)
{
	label occurred = label_new(p), record = label_new(p), deferred = label_new(p);
	label unrecorded = label_new(p), done = label_new(p);

	emit_entry(p);
	emit_find_rule(p, setup);
	emit_load(p, R1, IN_RULE(use));
	emit_jump_if(p, R1, BPF_JEQ, RULE_IGNORED, done);
	emit_scope_or_first_exec(p, setup, done);
	emit_load(p, R1, IN_RULE(has_occurred));
	emit_jump_if(p, R1, BPF_JNE, 0, occurred);
	emit_store_value(p, IN_RULE(has_occurred), 1);
	label_place(p, occurred);
	emit_load(p, R1, IN_RULE(use));
	emit_jump_if(p, R1, BPF_JNE, RULE_SELECTED, done);
	emit_gate(p, setup->terms, done);
	emit_filters(p, setup, false, done);
	emit_open_call(p, setup, false, done);

	if (!setup->tallies) {
		emit_need_bits(p, IN_RULE(flags), RULE_DEFERRED, record);
		emit_need_bits(p, IN_RULE(flags), RULE_FLEETING, deferred);
		emit_store_value(p, IN_STATE(call.flags), SYSCALL_TENTATIVE);
		label_place(p, record);
		emit_entry_record(p, setup, unrecorded, done);
	}
	label_place(p, deferred);
	emit_store_value(p, IN_STATE(call.flags), SYSCALL_WHOLE);
	label_place(p, unrecorded);
	emit_set_bits(p, IN_STATE(status), CALL_INCOMPLETE);
	emit_call(p, BPF_FUNC_ktime_get_ns);
	emit_store(p, IN_STATE(call.start), R0);
	label_place(p, done);
	emit_return(p);
}

/* A task without a state has entered no selected call since the start, so this one was underway. */
static void emit_adoption(struct program *p, const struct syscall_setup *setup, label done)
{
	if (!setup->adopts)
		emit_jump(p, done);
	emit_find_rule(p, setup);
	emit_need_bits(p, IN_RULE(flags), RULE_ADOPTABLE, done);
	emit_scope_guard(p, setup->terms, done);
	emit_gate(p, setup->terms, done);
	emit_store_value(p, IN_RULE(has_occurred), 1);
	emit_open_call(p, setup, true, done);
}

/* R1 = the nanoseconds since the entry. */
static void emit_duration(struct program *p)
{
	emit_call(p, BPF_FUNC_ktime_get_ns);
	emit_move(p, R1, R0);
	emit_load(p, R2, IN_STATE(call.start));
	emit_alu_reg(p, R1, BPF_SUB, R2);
}

/* Leaves the result in R1. */
static void emit_jump_on_outcome(struct program *p, bool failure, label target)
{
	emit_load(p, R1, IN_STATE(call.result));
	emit_jump_if(p, R1, failure ? BPF_JGE : BPF_JLT, -ERRNO_MAX, target);
}

static void emit_outcome_tests(struct program *p, const struct syscall_setup *setup, label rejected)
{
	if (setup->only_successes || setup->only_failures)
		emit_jump_on_outcome(p, setup->only_successes, rejected);
	if (setup->least_duration) {
		emit_duration(p);
		emit_set(p, R2, setup->least_duration);
		emit_jump_if_reg(p, R1, BPF_JLT, R2, rejected);
	}
}

static void emit_sum(struct program *p, const struct syscall_setup *setup, label done)
{
	label counted = label_new(p);

	emit_duration(p);
	emit_move(p, R8, R1);
	emit_call(p, BPF_FUNC_get_smp_processor_id);
	emit_alu(p, R0, BPF_AND, (s32)setup->shard_count - 1);
	emit_load(p, R1, IN_RULE(tally));
	emit_alu(p, R1, BPF_MUL, (s32)setup->shard_count);
	emit_alu_reg(p, R0, BPF_ADD, R1);
	emit_save(p, SLOT_SCRATCH, R0);
	emit_map(p, R1, setup->tallies->fd);
	emit_slot_address(p, R2, SLOT_SCRATCH);
	emit_call(p, BPF_FUNC_map_lookup_elem);
	emit_jump_if(p, R0, BPF_JEQ, 0, done);
	emit_jump_on_outcome(p, false, counted);
	emit_set(p, R1, 1);
	emit_atomic(p, R0, MEMBER(struct syscall_tally, errors), BPF_ADD, R1);
	label_place(p, counted);
	emit_move(p, R1, R8);
	emit_histogram_count(p);
}

static void emit_exit_moment(struct program *p)
{
	label failed = label_new(p), interrupted = label_new(p), known = label_new(p);

	_Static_assert((int)CALL_INCOMPLETE == (int)MOMENT_RETRY, "the one leads to the other");
	emit_load(p, R2, IN_STATE(status));
	emit_alu(p, R2, BPF_AND, MOMENT_RETRY);
	emit_jump_on_outcome(p, true, failed);
	emit_alu(p, R2, BPF_OR, MOMENT_SUCCESS);
	emit_jump(p, known);
	label_place(p, failed);
	emit_jump_if(p, R1, BPF_JEQ, -EINTR, interrupted);
	emit_jump_if(p, R1, BPF_JNE, -ERESTART_RESTARTBLOCK, known);
	label_place(p, interrupted);
	emit_alu(p, R2, BPF_OR, MOMENT_INTERRUPTION);
	label_place(p, known);
	emit_store(p, IN_STATE(moment), R2);
}

static void emit_exit_record(struct program *p, const struct syscall_setup *setup, label done)
{
	const struct piece_writer writer = {p, setup, true, sizeof(struct syscall_record)};
	label ordinary = label_new(p), copied = label_new(p), wanted = label_new(p);

	emit_exit_moment(p);
	emit_store_value(p, IN_STATE(used), 0);
	emit_record_open(p, setup->exits, writer.start + setup->room, done);
	if (setup->copies_argv) {
		emit_need_bits(p, IN_RULE(flags), RULE_EXECS, ordinary);
		emit_load(p, R1, IN_STATE(moment));
		emit_jump_if(p, R1, BPF_JNE, MOMENT_RETRY | MOMENT_SUCCESS, ordinary);
		emit_new_program(&writer);
		emit_jump(p, copied);
	}
	label_place(p, ordinary);
	emit_pieces(&writer);
	label_place(p, copied);
	emit_path_test(&writer, setup->exits, wanted);
	emit_jump(p, done);
	label_place(p, wanted);
	emit_close(&writer, setup->exits);
}

void emit_syscall_exit(struct program *p, const struct syscall_setup *setup)
{
	label has_state = label_new(p), done = label_new(p);

	emit_entry(p);
	emit_task_state(p, setup, 0);
	emit_jump_if(p, STATE, BPF_JNE, 0, has_state);
	emit_adoption(p, setup, done);
	label_place(p, has_state);
	emit_load(p, R1, IN_STATE(is_open));
	emit_jump_if(p, R1, BPF_JEQ, 0, done);
	emit_store_value(p, IN_STATE(is_open), false);
	emit_running_guard(p, done);
	emit_from_context(p, R1, RESULT_IN_CONTEXT);
	emit_store(p, IN_STATE(call.result), R1);
	emit_outcome_tests(p, setup, done);
	emit_load(p, R8, IN_STATE(rule));
	emit_rule(p, setup);
	emit_filters(p, setup, true, done);
	if (setup->tallies)
		emit_sum(p, setup, done);
	else
		emit_exit_record(p, setup, done);
	label_place(p, done);
	emit_return(p);
}

/* Starts a program that records SIZE bytes about the current task, with the record in R6. */
static void emit_task_record(struct program *p, const struct terms *terms,
			     const struct stream_writer *stream_writer, u32 size, label done)
{
	emit_scope_guard(p, terms, done);
	emit_gate(p, terms, done);
	emit_record_open(p, stream_writer, size, done);
	emit_address(p, R6, R0, offsetof(struct record, payload));
}

void emit_signal_delivery(struct program *p, const struct syscall_setup *setup)
{
	label done = label_new(p);

	/* Every thread of a dying process gets a SIGKILL that nobody sent. */
	emit_entry(p);
	emit_from_context(p, R1, 0);
	emit_jump_if(p, R1, BPF_JEQ, SIGKILL, done);
	emit_task_record(p, setup->terms, setup->signals, SIGNAL_INFO_SIZE, done);
	emit_move(p, R1, R6);
	emit_set(p, R2, SIGNAL_INFO_SIZE);
	emit_from_context(p, R3, sizeof(u64));
	emit_call(p, BPF_FUNC_probe_read_kernel);
	emit_record_close(p, setup->signals, SIGNAL_INFO_SIZE);
	label_place(p, done);
	emit_return(p);
}

void emit_thread_end(struct program *p, const struct syscall_setup *setup)
{
	label done = label_new(p);

	emit_entry(p);
	emit_task_record(p, setup->terms, setup->thread_ends, sizeof(u32), done);
	emit_from_context(p, R1, 0);
	emit_load(p, R1, R1, program_offset(p, "task_struct", "exit_code"), sizeof(u32));
	emit_store(p, R6, 0, sizeof(u32), R1);
	emit_record_close(p, setup->thread_ends, sizeof(u32));
	label_place(p, done);
	emit_return(p);
}
