/*
 * Switches the events that are wired to a map, on all CPUs, for as long as a write takes. Other
 * samplers run on.
 *
 *	weir record -e cpu-clock/name=writing/ -e cpu-clock/name=always/ \
 *		-e examples/classic/sampler_set.c/map:during_write.event=writing/ -- \
 *		dd if=/dev/zero of=/tmp/out bs=1M count=100
 */
#include <bpf.h>

bpf_map(during_write, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);

SEC("write_begins=sys_write")
int write_begins(void *ctx)
{
	bpf_perf_event_sample_enable(&during_write);
	return 0;
}

SEC("write_ends=sys_write%return")
int write_ends(void *ctx)
{
	bpf_perf_event_sample_disable(&during_write);
	return 0;
}

license(GPL);
