/*
 * A program that declares all that it uses, as those of 2016 did. What it writes to the map
 * __bpf_stdout__ appears in the recording, with no option.
 *
 *	weir record -e examples/classic/standard_output.c -- sleep 0.1
 */
#include <uapi/linux/bpf.h>

#define SEC(name) __attribute__((section(name), used))

struct bpf_map_def {
	unsigned int type, key_size, value_size, max_entries;
};

static u32 (*get_smp_processor_id)(void) = (void *)BPF_FUNC_get_smp_processor_id;
static int (*perf_event_output)(void *, struct bpf_map_def *, int, void *,
				unsigned long) = (void *)BPF_FUNC_perf_event_output;

struct bpf_map_def SEC("maps") __bpf_stdout__ = {
	.type = BPF_MAP_TYPE_PERF_EVENT_ARRAY,
	.key_size = sizeof(int),
	.value_size = sizeof(u32),
	.max_entries = __NR_CPUS__,
};

SEC("syscalls:sys_enter_clock_nanosleep")
int falls_asleep(void *ctx)
{
	char text[] = "Good night";

	perf_event_output(ctx, &__bpf_stdout__, get_smp_processor_id(), text, sizeof(text));
	return 0;
}

char _license[] SEC("license") = "GPL";
int _version SEC("version") = LINUX_VERSION_CODE;
