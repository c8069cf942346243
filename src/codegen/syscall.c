#include "codegen/syscall.h"

#include "abi/syscall.h"
#include "base/text.h"
#include "codegen/predicate.h"

/* R0 = 1 from YES, and 0 from NO or from above. */
static void emit_verdict(struct program *p, label yes, label no)
{
	label done = label_new(p);

	label_place(p, no);
	emit_set(p, R0, 0);
	emit_jump(p, done);
	label_place(p, yes);
	emit_set(p, R0, 1);
	label_place(p, done);
}

void emit_syscall_filter(struct program *p, const void *vector)
{
	const syscall_filter_vector *filters = vector;
	bool at_exit = text_is(p->site->target, "sys_exit");
	label passed = label_new(p), rejected = label_new(p);

	for (size_t i = 0; i < filters->count; i++) {
		if (filters->items[i].needs_result != at_exit)
			continue;

		label other = label_new(p);

		emit_restore(p, R0, SLOT_ARGUMENT);
		emit_jump_if(p, R0, BPF_JNE, (s32)i + 1, other);
		emit_condition(p, filters->items[i].condition, rejected);
		emit_jump(p, passed);
		label_place(p, other);
	}
	emit_jump(p, passed);
	emit_verdict(p, passed, rejected);
}

/* Jumps to MATCHED if the piece in SLOT_ARGUMENT is whole, and has BYTES from OFFSET to its end. */
static void emit_piece_test(struct program *p, u32 offset, struct bytes bytes, label matched)
{
	label differs = label_new(p);

	emit_restore(p, R0, SLOT_ARGUMENT);
	emit_load(p, R1, R0, MEMBER(struct piece_header, flags));
	emit_jump_if(p, R1, BPF_JNE, 0, differs);
	emit_load(p, R1, R0, MEMBER(struct piece_header, size));
	emit_jump_if(p, R1, BPF_JNE, (s32)(offset + bytes.size), differs);
	for (size_t at = 0, width; at < bytes.size; at += width) {
		u64 expected = 0;

		width = bytes.size - at >= sizeof(expected) ? sizeof(expected) : 1;
		memcpy(&expected, bytes.data + at, width);
		emit_load(p, R1, R0, (s32)(sizeof(struct piece_header) + offset + at), width);
		emit_set(p, R2, expected);
		emit_jump_if_reg(p, R1, BPF_JNE, R2, differs);
	}
	emit_jump(p, matched);
	label_place(p, differs);
}

void emit_path_test(struct program *p, const void *strings)
{
	const string_vector *paths = strings;
	label matched = label_new(p);

	vector_each(path, paths)
		emit_piece_test(p, 0, (struct bytes){(const u8 *)*path, strlen(*path)}, matched);
	emit_verdict(p, matched, label_new(p));
}

/* Writes the names on an absolute PATH as a descriptor's piece has them, and returns their size. */
static size_t reverse_names(const char *path, u8 *names)
{
	size_t size = 0;

	for (const char *end = path + strlen(path), *slash; end > path + 1; end = slash) {
		slash = memrchr(path, '/', end - path);
		memcpy(names + size, slash + 1, end - slash - 1);
		size += end - slash;
		names[size - 1] = '\0';
	}
	return size;
}

void emit_file_test(struct program *p, const void *strings)
{
	const string_vector *paths = strings;
	label matched = label_new(p);

	vector_each(path, paths) {
		if (**path != '/')
			continue;

		AUTO_FREE u8 *names = xmalloc(strlen(*path));
		size_t size = reverse_names(*path, names);

		emit_piece_test(p, sizeof(struct descriptor_file), (struct bytes){names, size},
				matched);
	}
	emit_verdict(p, matched, label_new(p));
}
