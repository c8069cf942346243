/* Emits 32 bytes for every write, or with --set emits=0 nothing. */
#include <weir.h>

struct write_call {
	u64 fd, buffer, count, spare;
};
WEIR_CHANNEL(writes, struct write_call);

const volatile bool emits = true;

SEC("tp/syscalls/sys_enter_write")
int on_write(struct trace_event_raw_sys_enter *ctx)
{
	struct write_call call = {ctx->args[0], ctx->args[1], ctx->args[2]};

	if (emits)
		weir_emit(ctx, writes, &call);
	return 0;
}
