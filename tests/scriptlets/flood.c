/* Every numbered call goes to one channel, and every QUIET_EVERY-th to another. */
#include <weir.h>

struct numbered {
	u64 number;
};
WEIR_CHANNEL(flood, struct numbered);
WEIR_CHANNEL(quiet, struct numbered);

const volatile u64 quiet_every = 1;
const volatile u64 stop_at = -1;

SEC("tp/syscalls/sys_enter_lseek")
int on_lseek(struct trace_event_raw_sys_enter *ctx)
{
	struct numbered record = {ctx->args[1]};

	if (ctx->args[0] != 777)
		return 0;
	if (record.number == stop_at)
		weir_stop();
	weir_emit(ctx, flood, &record);
	if (record.number % quiet_every == 0)
		weir_emit(ctx, quiet, &record);
	return 0;
}
