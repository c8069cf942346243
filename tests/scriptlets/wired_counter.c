/* Prints the page faults of each call of work(), read through a map that a map: term has wired. */
#include <bpf.h>

bpf_map(faults, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);

u64 at_entry;

SEC("exec=$exe;enter=work")
int enter(void *ctx)
{
	at_entry = bpf_perf_event_read(&faults, bpf_get_smp_processor_id());
	return 0;
}

SEC("exec=$exe;leave=work%return")
int leave(void *ctx)
{
	bpf_printk("%llu", bpf_perf_event_read(&faults, bpf_get_smp_processor_id()) - at_entry);
	return 0;
}
