/*
 * The members of the kernel's structs that weir's programs read. Only their names and kinds count:
 * libbpf finds their places in the running kernel's BTF.
 */
#pragma once

#include "bpf/stubs.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
#if defined(__x86_64__)
	unsigned long bx, cx, dx, si, di, bp, r8, r9, r10, r14, ip, orig_ax;
#else
	u64 regs[31], pc, orig_x0;
	s32 syscallno;
#endif
};

struct irqaction {
	const char *name;
};

/* Files. */

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct super_block {
	char s_id[32];
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	unsigned int i_nlink;
	unsigned long i_ino;
	struct super_block *i_sb;
};

struct file {
	struct inode *f_inode;
	struct path f_path;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct rb_node {
	struct rb_node *rb_left;
};

struct rb_root_cached {
	struct rb_node *rb_leftmost;
};

struct address_space {
	struct rb_root_cached i_mmap;
};

struct folio {
	struct address_space *mapping;
};

struct vm_area_struct {
	struct {
		struct rb_node rb;
	} shared;
	struct file *vm_file;
};

/* Cgroups. */

struct kernfs_node {
	const char *name;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

enum cgroup_subsys_id {
	memory_cgrp_id,
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct page_counter {
	unsigned long high, max;
};

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory;
};

/* The scheduler. */

struct cfs_bandwidth {
	s64 period;
	u64 quota;
	u64 throttled_time;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
	unsigned int nr_running;
	u64 clock;
	u64 prev_steal_time_rq;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct thread_info {
	unsigned long flags;
	u32 status;
};

struct mm_struct {
	unsigned long arg_start, arg_end, env_end;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	int pid;
	struct task_struct *group_leader;
	char comm[16];
	struct sched_entity se;
	struct task_group *sched_task_group;
	struct css_set *cgroups;
	struct files_struct *files;
	struct mm_struct *mm;
	int exit_code;
};

#pragma clang attribute pop

#define TASK_DEAD 0x80

static inline u32 task_pid(const struct task_struct *task)
{
	return task_tid(task->group_leader);
}
