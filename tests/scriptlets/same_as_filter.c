/* The selection that test_filters.py also writes as a --filter. */
#include <weir.h>

SEC("tp/syscalls/sys_enter_pwrite64")
int on_pwrite(struct trace_event_raw_sys_enter *ctx)
{
	char first = 0;

	bpf_probe_read_user(&first, 1, (void *)ctx->args[1]);
	return (ctx->args[2] % 3 == 0 && (long)ctx->args[3] < 0) || first == 'a';
}
