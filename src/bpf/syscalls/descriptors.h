/*
 * The path of a descriptor. Programs on tracepoints may not call bpf_d_path(), so this climbs the
 * dentries and mounts itself, and leaves the names for user space to put in order.
 */
#pragma once

#include "bpf/syscalls/pieces.h"

#define DEPTH_MAX 40 /* names and mount points */
#define NAME_SIZE 256

struct file_piece {
	struct piece_header header;
	struct descriptor_file file;
} __attribute__((packed));

static const struct file *file_of(u32 descriptor)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct file *file = NULL;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

/* Appends the names from FILE up to the root. Returns false if it did not get there. */
static __always_inline bool add_names(const struct call *call, const struct file *file)
{
	const u64 embedded = bpf_core_field_offset(((struct mount *)0)->mnt);
	const struct mount *mount = (void *)BPF_CORE_READ(file, f_path.mnt) - embedded;
	const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

#pragma nounroll
	for (int depth = 0; depth < DEPTH_MAX; depth++) {
		if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			const struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

			if (parent == mount)
				return true;
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = parent;
			continue;
		}

		const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
		const void *name = BPF_CORE_READ(dentry, d_name.name);
		char *end = pieces_end(call, NAME_SIZE);
		long size = end ? bpf_probe_read_kernel_str(end, NAME_SIZE, name) : -1;

		if (size < 0)
			return false;
		FRESH(call->state->used) += size;
		if (parent == dentry) /* as are those of sockets and pipes */
			return true;
		dentry = parent;
	}
	return false;
}

/* Appends the piece for the descriptor in ARGUMENT, which may be PIECE_OF_RESULT. */
static __always_inline void add_descriptor(const struct call *call, u8 argument)
{
	struct syscall_state *state = call->state;
	const struct file *file = file_of(((const u64 *)state->call.arguments)[argument & 7]);
	struct file_piece *piece = pieces_end(call, sizeof(*piece));

	if (!file || !piece)
		return;

	const struct inode *inode = BPF_CORE_READ(file, f_path.dentry, d_inode);

	piece->header.name = argument | PART_FILE;
	piece->file.inode = BPF_CORE_READ(inode, i_ino);
	piece->file.magic = BPF_CORE_READ(inode, i_sb, s_magic);
	piece->file.links = BPF_CORE_READ(inode, i_nlink);
	FRESH(state->file_at) = state->used + sizeof(piece->header);
	FRESH(state->used) += sizeof(*piece);
	piece->header.flags = add_names(call, file) ? 0 : PIECE_CUT;
	piece->header.size = FRESH(state->used) - FRESH(state->file_at);
	if (config.has_paths && splice(NULL, SYSCALL_SPLICE_FILE, piece))
		state->status |= CALL_MATCHED;
}

/* Appends those of the rule's first COUNT descriptors that are due at the state's moment. */
static __always_inline void copy_descriptors(const struct call *call, u64 count)
{
#pragma nounroll
	for (u64 i = 0; config.copies_descriptors && i < count; i++)
		if (call->rule->descriptors[i].moments & FRESH(call->state->moment))
			add_descriptor(call, call->rule->descriptors[i].argument);
}
