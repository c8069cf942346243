/* For scheduler.bpf.c: the facts about a wait that a stack does not tell. See event/note.h. */
#pragma once

#include "abi/scheduler.h"
#include "bpf/kernel.h"

#define CGROUP_DEPTH_MAX 8
#define NO_QUOTA (~0ULL)
#define NO_MEMORY_LIMIT (1ULL << 40) /* in pages */

#define FILE_TYPE 0170000
#define FILE_TYPE_SOCKET 0140000

/* A record of a task that need not be the current one. */
static __always_inline struct record *record_open_for(void *context, int index,
						      const struct task_struct *task)
{
	struct record *record = index == RECORD_NOTE ? record_open(context, RECORD_NOTE)
						     : record_open(context, RECORD_BARE);

	if (record) {
		record->tid = task ? task_tid(task) : 0;
		record->pid = task ? task_pid(task) : 0;
	}
	return record;
}

static __always_inline struct kernel_note *note_fill(struct record *record, enum noted kind,
						     u64 amount, u64 period)
{
	struct kernel_note *note = (void *)record->payload;

	note->kind = kind;
	note->is_whole = false;
	note->amount = amount;
	note->period = period;
	note->device[0] = 0;
	return note;
}

static __always_inline void note_close(void *context, struct record *record, u64 path_size)
{
	record_close(context, RECORD_NOTE, record, offsetof(struct kernel_note, path) + path_size);
}

static __always_inline void note_figures(void *context, const struct task_struct *task,
					 enum noted kind, u64 amount, u64 period)
{
	struct record *record = record_open_for(context, RECORD_NOTE, task);

	if (!record)
		return;
	note_fill(record, kind, amount, period);
	note_close(context, record, 0);
}

/*
 * Keeping the size in the note, where the verifier does not follow it, spares that from trying each
 * sum of the names' lengths.
 */
static __always_inline void path_add(struct kernel_note *note, volatile u16 *size, const void *name)
{
	u64 at = *size & (PATH_ROOM - 1);

	*size += bpf_probe_read_kernel_str(note->path + at, CGROUP_NAME_SIZE, name) & 0x7f;
}

static __always_inline void note_cgroup(void *context, const struct task_struct *task,
					enum noted kind, const struct cgroup *cgroup, u64 amount,
					u64 period)
{
	struct record *record = record_open_for(context, RECORD_NOTE, task);

	if (!record)
		return;

	struct kernel_note *note = note_fill(record, kind, amount, period);
	volatile u16 *size = &record->payload_size;

	*size = 0;
	for (int depth = 0; depth < CGROUP_DEPTH_MAX && *size < PATH_ROOM; depth++) {
		const struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);

		note->is_whole = !parent;
		if (!parent)
			break;
		path_add(note, size, BPF_CORE_READ(cgroup, kn, name));
		cgroup = parent;
	}
	note_close(context, record, *size);
}

/* Of the task's cgroups with a CPU quota, the one that has been throttled longest; or NULL. */
static __always_inline const struct task_group *throttling_group(const struct task_struct *task,
								 u64 *throttled)
{
	const struct task_group *group = NULL, *worst = NULL;

	*throttled = 0;
	if (!bpf_core_field_exists(group->cfs_bandwidth.quota))
		return NULL;
	group = task->sched_task_group;
	for (int depth = 0; depth < CGROUP_DEPTH_MAX && group->parent; depth++) {
		u64 time = group->cfs_bandwidth.throttled_time;

		if (group->cfs_bandwidth.quota != NO_QUOTA && time > *throttled) {
			*throttled = time;
			worst = group;
		}
		group = group->parent;
	}
	return worst;
}

/* The kernel adds to a cgroup's throttled time when it lets the cgroup go on. */
static __always_inline void note_quota(void *context, const struct task_struct *task,
				       u64 throttled_before, u64 waited)
{
	u64 throttled;
	const struct task_group *group = throttling_group(task, &throttled);

	if (group && throttled > throttled_before + waited / 2)
		note_cgroup(context, task, NOTED_QUOTA, group->css.cgroup,
			    group->cfs_bandwidth.quota, group->cfs_bandwidth.period);
}

/* Of the current task's cgroups, the one with the lowest limit on memory. */
static __always_inline void note_memory_limit(void *context, const struct task_struct *task)
{
	const struct mem_cgroup *group = NULL, *tightest = NULL;
	u64 lowest = NO_MEMORY_LIMIT;

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return;
	bpf_probe_read_kernel(&group, sizeof(group),
			      task->cgroups->subsys +
				      bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	for (int depth = 0; depth < CGROUP_DEPTH_MAX && group; depth++) {
		u64 max = BPF_CORE_READ(group, memory.max),
		    high = BPF_CORE_READ(group, memory.high);
		u64 limit = high < max ? high : max;

		if (limit < lowest) {
			lowest = limit;
			tightest = group;
		}
		group = (const void *)BPF_CORE_READ(group, css.parent);
	}
	if (tightest)
		note_cgroup(context, task, NOTED_MEMORY, BPF_CORE_READ(tightest, css.cgroup),
			    lowest, 0);
}

#if defined(__x86_64__)
#define user_ip(registers) ((registers)->ip)
#define call_number(registers) ((registers)->orig_ax)
#define call_argument(registers) ((registers)->di)
#else
#define user_ip(registers) ((registers)->pc)
#define call_number(registers) ((u64)(registers)->syscallno)
#define call_argument(registers) ((registers)->orig_x0)
#endif

static __always_inline const struct pt_regs *user_registers(const struct task_struct *task)
{
	return (const void *)bpf_task_pt_regs((struct task_struct *)task);
}

static __always_inline const struct file *file_of_descriptor(const struct task_struct *task, u32 fd)
{
	const struct fdtable *table = task->files->fdt;
	const struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

/* A file that is faulted in is mapped, and any of its mappings has its path. */
static __always_inline const struct file *file_of_mapping(const struct address_space *mapping)
{
	const char *node = (const void *)BPF_CORE_READ(mapping, i_mmap.rb_leftmost);
	const struct vm_area_struct *area = NULL;

	if (!node || !bpf_core_field_exists(area->shared.rb))
		return NULL;
	area = (const void *)(node - bpf_core_field_offset(area->shared.rb));
	return BPF_CORE_READ(area, vm_file);
}

static __always_inline void note_file(void *context, const struct task_struct *task,
				      const struct file *file)
{
	if (!file || (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE) == FILE_TYPE_SOCKET)
		return;

	struct record *record = record_open_for(context, RECORD_NOTE, task);

	if (!record)
		return;

	struct kernel_note *note = note_fill(record, NOTED_FILE, 0, 0);
	const struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
	const struct mount *mount = NULL;
	volatile u16 *size = &record->payload_size;

	mount = (const void *)((const char *)BPF_CORE_READ(file, f_path.mnt) -
			       bpf_core_field_offset(mount->mnt));
	BPF_CORE_READ_STR_INTO(&note->device, file, f_inode, i_sb, s_id);
	*size = 0;
	for (int depth = 0; depth < PATH_DEPTH_MAX && *size < PATH_ROOM; depth++) {
		if (entry != BPF_CORE_READ(mount, mnt.mnt_root)) {
			const struct dentry *parent = BPF_CORE_READ(entry, d_parent);

			if (parent == entry) /* it is in no folder, like a pipe */
				break;
			path_add(note, size, BPF_CORE_READ(entry, d_name.name));
			entry = parent;
			continue;
		}

		const struct mount *outer = BPF_CORE_READ(mount, mnt_parent);

		note->is_whole = outer == mount;
		if (outer == mount)
			break;
		entry = BPF_CORE_READ(mount, mnt_mountpoint);
		mount = outer;
	}
	note_close(context, record, *size);
}
