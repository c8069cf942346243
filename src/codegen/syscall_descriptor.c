/*
 * The path of a descriptor. Programs on tracepoints may not call bpf_d_path(), so this climbs the
 * dentries and mounts itself, and leaves the names for user space to put in order.
 */
#include "codegen/record.h"
#include "codegen/syscall_pieces.h"

#include <limits.h>

#define DEPTH_MAX 40 /* names and mount points */
#define NAME_SIZE (NAME_MAX + 1)
#define FILE_SIZE ((s32)(sizeof(struct piece_header) + sizeof(struct descriptor_file)))
#define IN_FILE(member) PIECE, sizeof(struct piece_header) + MEMBER(struct descriptor_file, member)

#define DEPTH R8

struct climb {
	const struct piece_writer *writer;
	enum slot dentry;
	enum slot mount; /* a struct vfsmount */
};

/* R0 = a member of the kernel's struct at the address in slot BASE. */
static void peek_slot(struct program *p, enum slot base, const char *structure, const char *member)
{
	emit_restore(p, R0, base);
	emit_peek(p, R0, program_offset(p, structure, member), sizeof(u64));
}

/* Starts the climb at the file of the descriptor in R8. */
static void emit_find_file(const struct climb *climb, label closed)
{
	struct program *p = climb->writer->p;

	emit_call(p, BPF_FUNC_get_current_task);
	emit_peek(p, R0, program_offset(p, "task_struct", "files"), sizeof(u64));
	emit_peek(p, R0, program_offset(p, "files_struct", "fdt"), sizeof(u64));
	emit_move(p, R9, R0);
	emit_peek(p, R9, program_offset(p, "fdtable", "max_fds"), sizeof(u32));
	emit_jump_if_reg(p, R8, BPF_JGE, R0, closed);
	emit_peek(p, R9, program_offset(p, "fdtable", "fd"), sizeof(u64));
	emit_alu(p, R8, BPF_MUL, sizeof(u64));
	emit_alu_reg(p, R0, BPF_ADD, R8);
	emit_peek(p, R0, 0, sizeof(u64));
	emit_jump_if(p, R0, BPF_JEQ, 0, closed);
	emit_move(p, R9, R0);
	emit_peek(p, R9, program_offset(p, "file", "f_path.dentry"), sizeof(u64));
	emit_save(p, climb->dentry, R0);
	emit_peek(p, R9, program_offset(p, "file", "f_path.mnt"), sizeof(u64));
	emit_save(p, climb->mount, R0);
}

static void emit_file_facts(const struct climb *climb)
{
	struct program *p = climb->writer->p;

	peek_slot(p, climb->dentry, "dentry", "d_inode");
	emit_move(p, R8, R0);
	emit_peek(p, R8, program_offset(p, "inode", "i_ino"), sizeof(u64));
	emit_store(p, IN_FILE(inode), R0);
	emit_peek(p, R8, program_offset(p, "inode", "i_nlink"), sizeof(u32));
	emit_store(p, IN_FILE(links), R0);
	emit_peek(p, R8, program_offset(p, "inode", "i_sb"), sizeof(u64));
	emit_peek(p, R0, program_offset(p, "super_block", "s_magic"), sizeof(u32));
	emit_store(p, IN_FILE(magic), R0);
}

/* From the root of a mount to the place where it is mounted. */
static void emit_cross_mount(const struct climb *climb, label top)
{
	struct program *p = climb->writer->p;
	s32 embedded = program_offset(p, "mount", "mnt");

	emit_restore(p, R9, climb->mount);
	emit_peek(p, R9, program_offset(p, "mount", "mnt_parent") - embedded, sizeof(u64));
	emit_alu(p, R0, BPF_ADD, embedded);
	emit_jump_if_reg(p, R0, BPF_JEQ, R9, top);
	emit_save(p, climb->mount, R0);
	emit_peek(p, R9, program_offset(p, "mount", "mnt_mountpoint") - embedded, sizeof(u64));
	emit_save(p, climb->dentry, R0);
}

/* Appends the dentry's name and moves to its parent. Sockets and pipes are their own parents. */
static void emit_name(const struct climb *climb, label top, label cut)
{
	struct program *p = climb->writer->p;

	emit_next_piece(climb->writer, NAME_SIZE, cut);
	peek_slot(p, climb->dentry, "dentry", "d_name.name");
	emit_move(p, R1, PIECE);
	emit_set(p, R2, NAME_SIZE);
	emit_move(p, R3, R0);
	emit_call(p, BPF_FUNC_probe_read_kernel_str);
	emit_jump_if(p, R0, BPF_JSLT, 0, cut);
	emit_load(p, R1, IN_STATE(used));
	emit_alu_reg(p, R1, BPF_ADD, R0);
	emit_store(p, IN_STATE(used), R1);

	peek_slot(p, climb->dentry, "dentry", "d_parent");
	emit_restore(p, R1, climb->dentry);
	emit_jump_if_reg(p, R0, BPF_JEQ, R1, top);
	emit_save(p, climb->dentry, R0);
}

/* Leaves the piece's flags in R8. */
static void emit_climb(const struct climb *climb)
{
	struct program *p = climb->writer->p;
	label again = label_new(p), named = label_new(p), next = label_new(p);
	label top = label_new(p), cut = label_new(p), done = label_new(p);

	emit_set(p, DEPTH, 0);
	label_place(p, again);
	peek_slot(p, climb->mount, "vfsmount", "mnt_root");
	emit_restore(p, R1, climb->dentry);
	emit_jump_if_reg(p, R0, BPF_JNE, R1, named);
	emit_cross_mount(climb, top);
	emit_jump(p, next);
	label_place(p, named);
	emit_name(climb, top, cut);
	label_place(p, next);
	emit_alu(p, DEPTH, BPF_ADD, 1);
	emit_jump_if(p, DEPTH, BPF_JLT, DEPTH_MAX, again);

	label_place(p, cut);
	emit_set(p, R8, PIECE_CUT);
	emit_jump(p, done);
	label_place(p, top);
	emit_set(p, R8, 0);
	label_place(p, done);
}

/* Compares the piece with an absolute PATH, spelled as the climb spells it. */
static void emit_names_match(struct program *p, const char *path)
{
	AUTO_FREE u8 *names = xmalloc(strlen(path));
	size_t size = 0;

	for (const char *end = path + strlen(path), *slash; end > path + 1; end = slash) {
		slash = memrchr(path, '/', end - path);
		memcpy(names + size, slash + 1, end - slash - 1);
		size += end - slash;
		names[size - 1] = '\0';
	}
	emit_piece_match(p, sizeof(struct descriptor_file), (struct bytes){names, size});
}

/* Goes back to the piece's header, now that its size and its flags in R8 are known. */
static void emit_file_end(const struct piece_writer *writer, label done)
{
	struct program *p = writer->p;

	emit_load(p, R2, IN_STATE(used));
	emit_load(p, R1, IN_STATE(file_at));
	emit_store(p, IN_STATE(used), R1);
	emit_next_piece(writer, FILE_SIZE, done);
	emit_store(p, IN_STATE(used), R2);
	emit_alu_reg(p, R2, BPF_SUB, R0);
	emit_alu(p, R2, BPF_SUB, sizeof(struct piece_header));
	emit_store(p, IN_PIECE(size), R2);
	emit_store(p, IN_PIECE(flags), R8);
	if (writer->setup->paths)
		vector_each(path, writer->setup->paths)
			if (**path == '/')
				emit_names_match(p, *path);
}

static void emit_descriptor_file(const struct climb *climb, size_t index)
{
	struct program *p = climb->writer->p;
	s32 descriptor = (s32)offsetof(struct syscall_rule, descriptors[index]);
	s32 argument = (s32)offsetof(struct syscall_rule, descriptors[index].argument);
	label done = label_new(p);

	emit_need_moment(p, RULE, descriptor, done);
	emit_load(p, R8, RULE, argument, 1);
	emit_alu(p, R8, BPF_AND, 7);
	emit_alu(p, R8, BPF_MUL, sizeof(u64));
	emit_alu_reg(p, R8, BPF_ADD, STATE);
	emit_load(p, R8, R8, offsetof(struct syscall_state, call.arguments), sizeof(u32));
	emit_find_file(climb, done);

	emit_next_piece(climb->writer, FILE_SIZE, done);
	emit_store(p, IN_STATE(file_at), R0);
	emit_alu(p, R0, BPF_ADD, FILE_SIZE);
	emit_store(p, IN_STATE(used), R0);
	emit_load(p, R1, RULE, argument, 1);
	emit_alu(p, R1, BPF_OR, PART_FILE);
	emit_store(p, IN_PIECE(name), R1);
	emit_file_facts(climb);
	emit_climb(climb);
	emit_file_end(climb->writer, done);
	label_place(p, done);
}

void emit_descriptor_files(const struct piece_writer *writer)
{
	struct climb climb = {writer, program_add_slots(writer->p, 1),
			      program_add_slots(writer->p, 1)};

	for (size_t i = 0; i < (writer->at_exit ? DESCRIPTORS_MAX : DESCRIPTORS_MAX - 1); i++)
		emit_descriptor_file(&climb, i);
}
