/*
 * Keeps only the large writes, and adds a record of its own to each.
 *
 *	weir record -e examples/big_writes.c -- dd if=/dev/zero of=/dev/null bs=8k count=10
 */
#include <weir.h>

struct big_write {
	u64 bytes;
	int fd;
	char comm[16];
};
WEIR_CHANNEL(big_writes, struct big_write);

const volatile u64 at_least = 4096; /* --set at_least=1M */

SEC("tp/syscalls/sys_enter_write")
int on_write(struct trace_event_raw_sys_enter *ctx)
{
	struct big_write w = {.bytes = ctx->args[2], .fd = ctx->args[0]};

	if (w.bytes < at_least)
		return 0; /* drop this hit */
	bpf_get_current_comm(w.comm, sizeof(w.comm));
	weir_emit(ctx, big_writes, &w);
	return 1; /* record the hit itself too */
}
