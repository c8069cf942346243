/*
 * For least.c: an empty program for each hook that a request passes under `weir why`, and the least
 * that times every request and keeps its first bytes. That knows no queue and explains nothing.
 */
#include "bpf/syscall_registers.h"

#define EMPTY(section, name)                \
	SEC(section) int name(void *unused) \
	{                                   \
		return 0;                   \
	}

EMPTY("perf_event", sample)
EMPTY("raw_tp/sk_data_ready", arrival)
EMPTY("raw_tp/tcp_probe", segment)
EMPTY("raw_tp/sched_waking", waking)
EMPTY("raw_tp/sched_switch", departure)
EMPTY("raw_tp/sched_exit_tp", resumption)
EMPTY("raw_tp/softirq_entry", soft_in)
EMPTY("raw_tp/softirq_exit", soft_out)

struct request {
	u64 read;
	u8 prefix[64];
};

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct request);
} requests SEC(".maps");

struct {
	u64 cgroup; /* of the server; while this is 0, the last two programs are empty as well */
	u64 total;
} timer;

static struct request *request_of(const u64 *arguments, u64 flags)
{
	if (!timer.cgroup || (int)arguments[1] <= 0 || bpf_get_current_cgroup_id() != timer.cgroup)
		return NULL;
	return bpf_sk_storage_get(&requests, (void *)arguments[0], NULL, flags);
}

SEC("tp_btf/sock_recv_length") int on_read(u64 *arguments)
{
	struct request *request = request_of(arguments, BPF_SK_STORAGE_GET_F_CREATE);
	u64 call[SYSCALL_ARGUMENTS];

	if (!request)
		return 0;
	request->read = bpf_ktime_get_ns();
	syscall_arguments((void *)bpf_task_pt_regs(bpf_get_current_task_btf()), false, call);
	bpf_probe_read_user(request->prefix, sizeof(request->prefix), (void *)call[1]);
	return 0;
}

SEC("tp_btf/sock_send_length") int on_write(u64 *arguments)
{
	const struct request *request = request_of(arguments, 0);

	if (request)
		timer.total += bpf_ktime_get_ns() - request->read;
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
