/* The size of each write, as a record and in a histogram. */
#include <weir.h>

struct write {
	u64 count;
	int change;
};
WEIR_CHANNEL(writes, struct write);
WEIR_HISTOGRAM(sizes);

SEC("tp/syscalls/sys_enter_write")
int on_write(struct trace_event_raw_sys_enter *ctx)
{
	struct write write = {.count = ctx->args[2], .change = ctx->args[2] - 50};

	weir_emit(ctx, writes, &write);
	weir_histogram(sizes, write.count);
	return 0;
}
