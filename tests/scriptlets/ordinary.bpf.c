/*
 * What a program for plain libbpf does, on the calls of the workload `numbered`. It knows no weir.
 */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

struct event {
	u64 number;
	char comm[16];
};

const struct event *unused;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 24);
} reserved SEC(".maps"), copied SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} even SEC(".maps"), odd SEC(".maps");

int keep_thirds(struct trace_event_raw_sys_enter *ctx);

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 3);
	__uint(key_size, sizeof(u32));
	__array(values, int(void *));
} next SEC(".maps") = {.values = {[2] = (void *)keep_thirds}};

const volatile bool prints = true;
u64 calls;
char letters[2048];

static __noinline void submit(struct event *event, u64 number)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	event->number = number;
	BPF_CORE_READ_STR_INTO(&event->comm, task, comm);
	bpf_ringbuf_submit(event, 0);
}

static __noinline void output(void *ctx, void *map, u64 number)
{
	bpf_perf_event_output(ctx, map, BPF_F_CURRENT_CPU, &number, sizeof(number));
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int on_lseek(struct trace_event_raw_sys_enter *ctx)
{
	u64 number = ctx->args[1];

	if (ctx->args[0] != 777)
		return 0;
	output(ctx, number % 2 ? (void *)&odd : &even, number);

	struct event *event = bpf_ringbuf_reserve(&reserved, sizeof(*event), 0);

	if (!event)
		return 0;
	if (number % 4)
		submit(event, number);
	else
		bpf_ringbuf_discard(event, 0);

	u32 length = 100 * number + 1;

	for (u32 i = 0; !number && i < sizeof(letters); i++)
		letters[i] = 'a' + i % 26;
	if (length <= sizeof(letters))
		bpf_ringbuf_output(&copied, letters, length, 0);

	calls++;
	if (prints && number == 0)
		bpf_printk("first");
	else if (prints && number == 1)
		bpf_printk("call %llu of %s", calls, "lseek");
	else if (prints && number == 2)
		bpf_printk("%d %d %d %d %llu", 1, 2, 3, 4, number);
	bpf_tail_call(ctx, &next, 2);
	return 0;
}

SEC("tracepoint")
int keep_thirds(struct trace_event_raw_sys_enter *ctx)
{
	return ctx->args[1] % 3 == 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
