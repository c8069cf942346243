/*
 * The kernel's helpers give ids in the root namespace, or fail for tasks in a nested one. Elsewhere
 * than in the root, an id is therefore read from the task's struct pid, which has one for each
 * level.
 */
#include "codegen/task.h"

#include "kernel/privilege.h"
#include "kernel/procfs.h"

#include <bpf/bpf.h>
#include <errno.h>

#define UPID_SIZE 16

static s32 upid_offset(struct program *p, u32 level, const char *member)
{
	return program_offset(p, "pid", "numbers") + (s32)level * UPID_SIZE +
	       program_offset(p, "upid", member);
}

struct namespace_answer {
	u64 level;
	u64 address;
};

static void emit_namespace_query(struct program *p, const struct area *answer)
{
	emit_area(p, R7, answer, 0);
	emit_call(p, BPF_FUNC_get_current_task);
	emit_peek(p, R0, program_offset(p, "task_struct", "thread_pid"), 8);
	emit_move(p, R6, R0);
	emit_peek(p, R6, program_offset(p, "pid", "level"), sizeof(u32));
	emit_store(p, R7, MEMBER(struct namespace_answer, level), R0);
	emit_alu(p, R0, BPF_MUL, UPID_SIZE);
	emit_alu_reg(p, R0, BPF_ADD, R6);
	emit_peek(p, R0, upid_offset(p, 0, "ns"), 8);
	emit_store(p, R7, MEMBER(struct namespace_answer, address), R0);
	emit_return(p);
}

struct error *task_ids_init(struct runtime *runtime)
{
	static const struct site nowhere = {HOOK_RAW_TRACEPOINT};

	if (procfs_has_root_ids())
		return NULL;

	SCOPED(area_deinit) struct area area = {};
	AUTO(program_free) struct program *program = program_new(runtime, &nowhere);
	AUTO_CLOSE int fd = -1;
	LIBBPF_OPTS(bpf_test_run_opts, once);

	TRY(area_init(&area, "weir_namespace", sizeof(struct namespace_answer), 1));
	emit_namespace_query(program, &area);
	TRY(program_load(program, "weir_namespace", NULL, &fd, NULL));
	if (bpf_prog_test_run_opts(fd, &once))
		return privilege_explain(error_errno(errno, "cannot identify the pid namespace"));

	const struct namespace_answer *answer = area_copy(&area, 0);

	runtime->pid_level = answer->level;
	runtime->pid_namespace = answer->address;
	return NULL;
}

/* R0 = the struct pid of the current thread or of its process, as a typed pointer. */
static void emit_current_struct_pid(struct program *p, bool of_process)
{
	emit_call(p, BPF_FUNC_get_current_task_btf);
	if (of_process)
		emit_load(p, R0, R0, program_offset(p, "task_struct", "group_leader"), 8);
	emit_load(p, R0, R0, program_offset(p, "task_struct", "thread_pid"), 8);
}

/* PID is a struct pid that is deep enough to have an id on the recorder's level. */
static void guard_namespace(struct program *p, enum reg pid, label unseen)
{
	emit_peek(p, pid, upid_offset(p, p->runtime->pid_level, "ns"), 8);
	emit_set(p, R1, p->runtime->pid_namespace);
	emit_jump_if_reg(p, R0, BPF_JNE, R1, unseen);
}

/* Gives the path from UNSEEN the result 0, and joins it to this one. */
static void join_unseen(struct program *p, label unseen)
{
	label done = label_new(p);

	emit_jump(p, done);
	label_place(p, unseen);
	emit_set(p, R0, 0);
	label_place(p, done);
}

/* Newer kernels inline this helper, but not the one that returns the ids. */
static void emit_root_ids(struct program *p, u32 count)
{
	emit_call(p, BPF_FUNC_get_current_task_btf);
	if (count > 1)
		emit_load(p, R1, R0, program_offset(p, "task_struct", "tgid"), sizeof(u32));
	emit_load(p, R0, R0, program_offset(p, "task_struct", "pid"), sizeof(u32));
	if (count > 1) {
		emit_alu(p, R1, BPF_LSH, 32);
		emit_alu_reg(p, R0, BPF_OR, R1);
	}
}

/* COUNT is 1 for the thread's id, 2 for the process's as well. */
static void emit_current(struct program *p, u32 count)
{
	u32 level = p->runtime->pid_level;

	if (!level) {
		emit_root_ids(p, count);
		return;
	}

	label unseen = label_new(p);

	emit_current_struct_pid(p, false);
	emit_load(p, R1, R0, program_offset(p, "pid", "level"), sizeof(u32));
	emit_jump_if(p, R1, BPF_JLT, (s32)level, unseen);
	guard_namespace(p, R0, unseen);
	for (u32 half = 0; half < count; half++) {
		emit_current_struct_pid(p, half);
		emit_address(p, R3, R0, upid_offset(p, level, "nr"));
		emit_address(p, R1, FP, slot_offset(p, SLOT_SCRATCH) + (s32)(half * sizeof(u32)));
		emit_set(p, R2, sizeof(u32));
		emit_call(p, BPF_FUNC_probe_read_kernel);
	}
	emit_restore(p, R0, SLOT_SCRATCH);
	join_unseen(p, unseen);
}

void emit_current_ids(struct program *p)
{
	emit_current(p, 2);
}

void emit_current_tid(struct program *p)
{
	emit_current(p, 1);
}

void emit_task_tid(struct program *p, enum reg task)
{
	u32 level = p->runtime->pid_level;

	if (!level) {
		emit_peek(p, task, program_offset(p, "task_struct", "pid"), sizeof(u32));
		return;
	}

	enum slot pid = program_add_slots(p, 1);
	label unseen = label_new(p);

	emit_peek(p, task, program_offset(p, "task_struct", "thread_pid"), 8);
	emit_save(p, pid, R0);
	emit_peek(p, R0, program_offset(p, "pid", "level"), sizeof(u32));
	emit_jump_if(p, R0, BPF_JLT, (s32)level, unseen);
	emit_restore(p, R0, pid);
	guard_namespace(p, R0, unseen);
	emit_restore(p, R0, pid);
	emit_peek(p, R0, upid_offset(p, level, "nr"), sizeof(u32));
	join_unseen(p, unseen);
}

void emit_task_pid(struct program *p, enum reg task)
{
	emit_peek(p, task, program_offset(p, "task_struct", "group_leader"), 8);
	emit_task_tid(p, R0);
}
