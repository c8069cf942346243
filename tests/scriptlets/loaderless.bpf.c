/* A libbpf program that counts on a loader of its own, on the calls of the workload `numbered`. */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

struct visit {
	u32 saddr;
	__be16 port;
	u8 daddr_v6[16];
	char args[24];
	char path[8];
};

struct sizes {
	u32 slots[20];
};

struct place {
	int user_stack_id;
	u32 parity;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} visits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 4);
	__type(key, u32);
	__type(value, struct sizes);
} offsets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct place);
	__type(value, u64);
} places SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(key_size, sizeof(u32));
} stacks SEC(".maps");

u64 calls, ticks, untouched;
u32 step;
struct sizes by_parity[64];

static u32 log2_of(u64 value)
{
	u32 slot = 0;

	while (slot < 19 && value >> (slot + 1))
		slot++;
	return slot;
}

SEC("tp/syscalls/sys_enter_lseek")
int on_lseek(struct trace_event_raw_sys_enter *ctx)
{
	u64 number = ctx->args[1], zero = 0;
	struct visit visit = {bpf_htonl(0x0a000001),
			      bpf_htons(8080),
			      {0xfe, 0x80, [15] = 1},
			      "ls\0-l\0a b",
			      "/x\0old"};
	struct place place = {bpf_get_stackid(ctx, &stacks, BPF_F_USER_STACK), number % 2};

	if (ctx->args[0] != 777)
		return 0;
	if (!number)
		bpf_perf_event_output(ctx, &visits, BPF_F_CURRENT_CPU, &visit, sizeof(visit));
	bpf_map_update_elem(&places, &place, &zero, BPF_NOEXIST);

	u64 *count = bpf_map_lookup_elem(&places, &place);
	struct sizes *sizes = bpf_map_lookup_elem(&offsets, &(u32){2});

	if (count)
		*count += 1;
	if (sizes)
		sizes->slots[log2_of(number)]++;
	by_parity[number % 2 * 7].slots[0]++;
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_new_kernels(void *ctx)
{
	calls += 1 + step;
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_old_kernels(void *ctx)
{
	calls += 1 + step;
	return 0;
}

SEC("tp/sched/of_no_kernel")
int nowhere(void *ctx)
{
	return 0;
}

SEC("uprobe")
int on_function(void *ctx)
{
	calls += 100;
	return 0;
}

SEC("uretprobe")
int on_return(void *ctx)
{
	calls += 10000;
	return 0;
}

SEC("perf_event")
int on_tick(void *ctx)
{
	__sync_fetch_and_add(&ticks, 1);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
