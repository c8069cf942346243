#include "codegen/timed_loop.h"

#include "base/memory.h"

#include <bpf/bpf.h>

/* The check of the time. A may_goto that the program itself holds is of the class BPF_JMP. */
#define IMPLIED_MAY_GOTO (BPF_JMP32 | 0xe0)

bool timed_loop_find(int program, struct bpf_line_info *line)
{
	struct bpf_prog_info sizes = {};

	if (bpf_obj_get_info_by_fd(program, &sizes, &(u32){sizeof(sizes)}))
		return false;

	u32 count = sizes.xlated_prog_len / sizeof(struct bpf_insn), at = 0;
	AUTO_FREE struct bpf_insn *code = xcalloc(count + 1, sizeof(*code));
	AUTO_FREE struct bpf_line_info *lines = xcalloc(sizes.nr_line_info + 1, sizeof(*lines));
	struct bpf_prog_info info = {
		.xlated_prog_len = sizes.xlated_prog_len,
		.xlated_prog_insns = (uintptr_t)code,
		.nr_line_info = sizes.nr_line_info,
		.line_info_rec_size = sizeof(*lines),
		.line_info = (uintptr_t)lines,
	};

	if (bpf_obj_get_info_by_fd(program, &info, &(u32){sizeof(info)}))
		return false;
	while (at < count && code[at].code != IMPLIED_MAY_GOTO)
		at++;
	for (u32 i = 0; at < count && i < sizes.nr_line_info && lines[i].insn_off <= at; i++)
		*line = lines[i];
	return at < count;
}
