#include "codegen/guard.h"

#define CGROUP_DEPTH_MAX 32

static void guard_flag(struct program *p, u32 offset, u32 size, label clear)
{
	emit_area(p, R1, &p->runtime->shared, offset);
	emit_load(p, R1, R1, 0, size);
	emit_jump_if(p, R1, BPF_JEQ, 0, clear);
}

void emit_running_guard(struct program *p, label stopped)
{
	guard_flag(p, MEMBER(struct run_state, running), stopped);
}

void emit_gate_guard(struct program *p, label closed)
{
	guard_flag(p, MEMBER(struct run_state, gate), closed);
}

void emit_own_gate_guard(struct program *p, u32 index, label closed)
{
	guard_flag(p, MEMBER(struct run_state, own_gates[index]), closed);
}

void emit_period_guard(struct program *p, const struct stream_writer *writer, u64 period,
		       label skipped)
{
	if (period <= 1)
		return;
	emit_state(p, R1, hits[writer->stream->index]);
	emit_set(p, R0, 1);
	emit_atomic(p, R1, 0, sizeof(u64), BPF_ADD | BPF_FETCH, R0);
	emit_alu(p, R0, BPF_ADD, 1);
	emit_set(p, R1, period);
	emit_alu_reg(p, R0, BPF_MOD, R1);
	emit_jump_if(p, R0, BPF_JNE, 0, skipped);
}

/* Tests bit INDEX, modulo BITS, of the set at OFFSET in AREA. Clobbers only R1 and R2. */
static void emit_bit_test(struct program *p, enum reg index, const struct area *area, u32 offset,
			  u32 bits, label clear)
{
	emit_move(p, R2, index);
	emit_alu(p, R2, BPF_RSH, 3);
	emit_alu(p, R2, BPF_AND, (s32)bits / 8 - 1);
	emit_area(p, R1, area, offset);
	emit_alu_reg(p, R1, BPF_ADD, R2);
	emit_load(p, R1, R1, 0, 1);
	emit_move(p, R2, index);
	emit_alu(p, R2, BPF_AND, 7);
	emit_alu_reg(p, R1, BPF_RSH, R2);
	emit_alu(p, R1, BPF_AND, 1);
	emit_jump_if(p, R1, BPF_JEQ, 0, clear);
}

static void guard_membership(struct program *p, enum reg tid, bool no_inherit, label outside)
{
	emit_bit_test(p, tid, &p->runtime->shared,
		      no_inherit ? offsetof(struct run_state, not_descendants)
				 : offsetof(struct run_state, in_scope),
		      TASK_IDS, outside);
}

/* Until its exec, the command's process is still weir. */
static void guard_against_recorder(struct program *p, enum reg process, label outside)
{
	const struct scope *scope = p->runtime->scope;

	emit_jump_if(p, process, BPF_JEQ, (s32)p->runtime->own_pid, outside);
	vector_each(pid, &scope->spared->processes)
		emit_jump_if(p, process, BPF_JEQ, (s32)*pid, outside);
	if (scope_leaves_out_families(scope)) {
		label unrelated = label_new(p);

		emit_bit_test(p, process, &p->runtime->shared, offsetof(struct run_state, left_out),
			      TASK_IDS, unrelated);
		emit_jump(p, outside);
		label_place(p, unrelated);
	}
	emit_state(p, R1, command_tid);
	emit_load(p, R1, R1, 0, sizeof(u32));
	emit_jump_if_reg(p, process, BPF_JEQ, R1, outside);
}

/* Only the low half of UID counts. */
static void guard_uid(struct program *p, enum reg uid, label outside)
{
	emit_extend(p, uid, sizeof(u32), true);
	emit_jump_if(p, uid, BPF_JNE, (s32)p->runtime->scope->uid, outside);
}

void emit_scope_guard(struct program *p, const struct terms *terms, label outside)
{
	const struct runtime *runtime = p->runtime;
	const struct scope *scope = runtime->scope;
	bool unscoped = terms && terms->unscoped;

	emit_running_guard(p, outside);
	if (unscoped || scope->kind == SCOPE_MACHINE) {
		emit_current_ids(p);
		emit_alu(p, R0, BPF_RSH, 32);
		guard_against_recorder(p, R0, outside);
	} else {
		emit_current_tid(p);
		guard_membership(p, R0, terms && terms->no_inherit, outside);
	}
	if (unscoped)
		return;
	if (scope->has_cpus) {
		emit_call(p, BPF_FUNC_get_smp_processor_id);
		emit_bit_test(p, R0, &runtime->cpus, 0, CPUS_MAX, outside);
	}
	if (scope->has_uid) {
		emit_call(p, BPF_FUNC_get_current_uid_gid);
		guard_uid(p, R0, outside);
	}
	if (scope->cgroup) {
		emit_map(p, R1, runtime->cgroup_map);
		emit_set(p, R2, 0);
		emit_call(p, BPF_FUNC_current_task_under_cgroup);
		emit_jump_if(p, R0, BPF_JNE, 1, outside);
	}
}

/* The kernel's helper knows only the current task, so this climbs from another's cgroup. */
static void guard_task_cgroup(struct program *p, enum slot task, label outside)
{
	enum slot cgroup = program_add_slots(p, 1), depth = program_add_slots(p, 1);
	label climb = label_new(p), inside = label_new(p);

	emit_restore(p, R0, task);
	emit_peek(p, R0, program_offset(p, "task_struct", "cgroups"), 8);
	emit_peek(p, R0, program_offset(p, "css_set", "dfl_cgrp"), 8);
	emit_set(p, R1, CGROUP_DEPTH_MAX);

	label_place(p, climb);
	emit_jump_if(p, R0, BPF_JEQ, 0, outside);
	emit_save(p, cgroup, R0);
	emit_save(p, depth, R1);
	emit_peek(p, R0, program_offset(p, "cgroup", "kn"), 8);
	emit_peek(p, R0, program_offset(p, "kernfs_node", "id"), 8);
	emit_state(p, R1, cgroup_id);
	emit_load(p, R1, R1, 0, 8);
	emit_jump_if_reg(p, R0, BPF_JEQ, R1, inside);
	emit_restore(p, R0, cgroup);
	emit_peek(p, R0, program_offset(p, "cgroup", "self.parent"), 8);
	emit_restore(p, R1, depth);
	emit_alu(p, R1, BPF_SUB, 1);
	emit_jump_if(p, R1, BPF_JNE, 0, climb);
	emit_jump(p, outside);
	label_place(p, inside);
}

void emit_task_guard(struct program *p, enum slot task, label outside)
{
	const struct scope *scope = p->runtime->scope;

	emit_running_guard(p, outside);
	emit_restore(p, R1, task);
	if (scope->kind == SCOPE_MACHINE) {
		emit_task_pid(p, R1);
		guard_against_recorder(p, R0, outside);
	} else {
		emit_task_tid(p, R1);
		guard_membership(p, R0, false, outside);
	}
	if (scope->has_uid) {
		emit_restore(p, R0, task);
		emit_peek(p, R0, program_offset(p, "task_struct", "cred"), 8);
		emit_peek(p, R0, program_offset(p, "cred", "uid"), sizeof(u32));
		guard_uid(p, R0, outside);
	}
	if (scope->cgroup)
		guard_task_cgroup(p, task, outside);
}
