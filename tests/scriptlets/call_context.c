/* Hands on the contexts of an lseek's entry and exit, and keeps the hits of odd offsets. */
#include <weir.h>

struct seen {
	int number;
	long values[3];
};
WEIR_CHANNEL(contexts, struct seen);

/*
 * A helper takes only the kernel's own context, so this keeps the programs off the raw tracepoint.
 */
const volatile bool needs_real_context;

static __always_inline void use_context(void *ctx)
{
	u64 frame;

	if (needs_real_context)
		bpf_get_stack(ctx, &frame, sizeof(frame), 0);
}

static __noinline void hand_on(void *ctx, struct seen *seen)
{
	weir_emit(ctx, contexts, seen);
}

SEC("tp/syscalls/sys_enter_lseek")
int enter(struct trace_event_raw_sys_enter *ctx)
{
	struct seen seen = {ctx->id, {ctx->args[0], ctx->args[1]}};

	use_context(ctx);
	bpf_core_read(&seen.values[2], sizeof(long), &ctx->args[2]);
	hand_on(ctx, &seen);
	return seen.values[1] & 1;
}

SEC("tp/syscalls/sys_exit_lseek")
int leave(struct trace_event_raw_sys_exit *ctx)
{
	use_context(ctx);
	weir_emit(ctx, contexts, &(struct seen){ctx->id, {ctx->ret}});
	return 0;
}
