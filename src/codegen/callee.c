#include "codegen/callee.h"

#include "base/log.h"
#include "codegen/builtin.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>

/* A program and the callee as one. */
struct joined {
	const struct routine *callee;
	const struct btf *callee_types;
	struct btf *types; /* NULL if the program has none of its own */
	VECTOR(struct bpf_insn) code;
	VECTOR(struct bpf_func_info) functions;
	VECTOR(struct bpf_line_info) lines;
};

static void joined_deinit(struct joined *joined)
{
	btf__free(joined->types);
	vector_deinit(&joined->code);
	vector_deinit(&joined->functions);
	vector_deinit(&joined->lines);
}

void emit_callee(struct program *p, enum reg first, enum reg second)
{
	emit_move(p, R1, first);
	emit_move(p, R2, second);
	if (!p->unreachable)
		vector_push(&p->callee_calls, p->code.count);
	emit(p, (struct bpf_insn){BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL});
}

static struct btf *read_types(int fd)
{
	struct bpf_btf_info info = {};
	u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size))
		return NULL;

	AUTO_FREE void *data = xmalloc(info.btf_size);

	info = (struct bpf_btf_info){.btf = (uintptr_t)data, .btf_size = info.btf_size};
	return bpf_obj_get_info_by_fd(fd, &info, &size) ? NULL : btf__new(data, info.btf_size);
}

/* The offset in the program's BTF of a string of the callee's. */
static u32 carry_string(const struct joined *joined, u32 offset)
{
	if (!joined->types)
		return offset;
	return btf__add_str(joined->types, btf__str_by_offset(joined->callee_types, offset));
}

/* A program without BTF borrows the description of the callee's own program. */
static void describe_caller(struct joined *joined, const struct bpf_prog_load_opts *options)
{
	const struct bpf_func_info *functions = options->func_info;
	const struct bpf_line_info *lines = options->line_info;

	if (!options->func_info_cnt) {
		vector_push(&joined->functions, joined->callee->functions.items[0]);
		vector_push(&joined->lines, joined->callee->lines.items[0]);
	}
	for (u32 i = 0; i < options->func_info_cnt; i++)
		vector_push(&joined->functions, functions[i]);
	for (u32 i = 0; i < options->line_info_cnt; i++)
		vector_push(&joined->lines, lines[i]);
}

static void append_callee(struct joined *joined, u32 type_shift)
{
	const struct routine *callee = joined->callee;
	u32 start = callee->functions.items[1].insn_off, shift = joined->code.count - start;
	bool has_lines = joined->lines.count;

	for (u32 at = start; at < callee->code.count; at++)
		vector_push(&joined->code, callee->code.items[at]);
	vector_each(function, &callee->functions)
		if (function->insn_off >= start)
			vector_push(&joined->functions,
				    {function->insn_off + shift, function->type_id + type_shift});
	vector_each(line, &callee->lines)
		if (line->insn_off >= start && has_lines)
			vector_push(&joined->lines,
				    {line->insn_off + shift,
				     carry_string(joined, line->file_name_off),
				     carry_string(joined, line->line_off), line->line_col});
}

static int load_joined(const struct program *p, const char *name, struct bpf_prog_load_opts options)
{
	const struct linker *linker = &p->runtime->callee->linker;
	SCOPED(joined_deinit)
	struct joined joined = {linker->routines.items, bpf_object__btf(linker->libbpf)};
	int first_type = 1;

	if (options.func_info_cnt) {
		joined.types = read_types(options.prog_btf_fd);
		first_type =
			joined.types ? btf__add_btf(joined.types, joined.callee_types) : -errno;
	}
	if (first_type < 0)
		return first_type;
	vector_each(instruction, &p->code)
		vector_push(&joined.code, *instruction);
	vector_each(at, &p->callee_calls)
		joined.code.items[*at].imm = (s32)(p->code.count - *at - 1);
	describe_caller(&joined, &options);
	append_callee(&joined, first_type - 1);
	if (joined.types && btf__load_into_kernel(joined.types))
		return -errno;

	options.prog_btf_fd = joined.types ? btf__fd(joined.types) : joined.callee->btf_fd;
	options.func_info = joined.functions.items;
	options.func_info_cnt = joined.functions.count;
	options.func_info_rec_size = sizeof(struct bpf_func_info);
	options.line_info = joined.lines.items;
	options.line_info_cnt = joined.lines.count;
	options.line_info_rec_size = sizeof(struct bpf_line_info);
	return bpf_prog_load(site_program_type(p->site), name, "GPL", joined.code.items,
			     joined.code.count, &options);
}

int callee_load(struct program *p, const char *name, const struct bpf_prog_load_opts *options)
{
	int fd = load_joined(p, name, *options);

	if (fd >= 0)
		return fd;
	log_detail("the program %s goes without Python's frames: %s", name, strerror(-fd));
	vector_each(at, &p->callee_calls)
		p->code.items[*at] = (struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_K, R0};
	p->callee_calls.count = 0;
	return fd;
}
