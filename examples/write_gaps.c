/*
 * Records each write with the time since the same thread's previous one.
 *
 *	weir record -e examples/write_gaps.c -- tar cf /tmp/examples.tar examples
 */
#include <weir.h>

struct gap {
	u64 since_last_ns; /* 0 for a thread's first write */
	u64 bytes;
	int fd;
};
WEIR_CHANNEL(gaps, struct gap);
WEIR_HISTOGRAM(gap_ns);

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, u32);
	__type(value, u64);
} last_write SEC(".maps");

SEC("tp/syscalls/sys_enter_write")
int on_write(struct trace_event_raw_sys_enter *ctx)
{
	struct gap gap = {.bytes = ctx->args[2], .fd = ctx->args[0]};
	u32 thread = bpf_get_current_pid_tgid();
	u64 now = bpf_ktime_get_ns();
	u64 *last = bpf_map_lookup_elem(&last_write, &thread);

	if (last) {
		gap.since_last_ns = now - *last;
		weir_histogram(gap_ns, gap.since_last_ns);
		*last = now;
	} else {
		bpf_map_update_elem(&last_write, &thread, &now, BPF_ANY);
	}
	weir_emit(ctx, gaps, &gap);
	return 0;
}
