#include "kernel/uprobe_link.h"

#include "base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

#define FLAG_RETURN 1

int uprobe_link_create(int program, const struct uprobe_place *place)
{
	/* The `link_create` of union bpf_attr as of Linux 6.6. */
	const struct {
		u32 program, target, attach_type, flags;
		u64 path, offsets, semaphores, cookies;
		u32 count, probe_flags, process, padding;
	} request = {
		.program = program,
		.attach_type = UPROBE_LINK_ATTACH_TYPE,
		.path = (uintptr_t)place->path,
		.offsets = (uintptr_t)&place->offset,
		.semaphores = (uintptr_t)&place->semaphore,
		.count = 1,
		.probe_flags = place->is_return ? FLAG_RETURN : 0,
		.process = place->process,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

static int refusal_of_folder(int program, int process)
{
	AUTO_CLOSE int link =
		uprobe_link_create(program, &(struct uprobe_place){"/", .process = process});

	return link < 0 ? errno : 0;
}

/*
 * A kernel that knows the links gets as far as to object to the folder. The first ones fired in a
 * process's main thread alone, and the fix also made a negative process id invalid.
 */
bool uprobe_links_work(void)
{
	static const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV}, {BPF_JMP | BPF_EXIT}};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_LINK_ATTACH_TYPE);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "weir_feature", "GPL", nothing,
					       ARRAY_SIZE(nothing), &options);

	return program >= 0 && refusal_of_folder(program, 0) == EBADF &&
	       refusal_of_folder(program, -1) == EINVAL;
}
