/*
 * Two collectors in one file, each writing to a bpf-output event of its own.
 *
 *	weir record -e bpf-output/name=reads/ -e bpf-output/name=writes/ \
 *		-e examples/classic/two_outputs.c --type reads=u64 --type writes=u64 -- ls
 */
#include <bpf.h>

struct transfer_arguments {
	u64 common_fields;
	long number, fd, buffer;
	u64 count;
};

int syscall_enter(read)(struct transfer_arguments *args)
{
	u64 count = args->count;

	bpf_output_trace_data(0, &count, sizeof(count));
	return 0;
}

int syscall_enter(write)(struct transfer_arguments *args)
{
	u64 count = args->count;

	bpf_output_trace_data(1, &count, sizeof(count));
	return 0;
}

license(GPL);
