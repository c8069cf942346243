/*
 * Keeps the thread's id on its stack for long enough to be preempted, and says if it is still
 * there.
 */
#include <weir.h>

struct canary {
	u64 written, found;
};

WEIR_CHANNEL(canaries, struct canary);

static long dawdle(u32 index, void *unused)
{
	return !bpf_ktime_get_ns();
}

SEC("uprobe/$exe:serve")
int on_serve(struct pt_regs *ctx)
{
	volatile u64 kept[16];
	u64 id = bpf_get_current_pid_tgid();

	for (int i = 0; i < 16; i++)
		kept[i] = id;
	bpf_loop(10000, dawdle, NULL, 0);

	struct canary canary = {bpf_get_current_pid_tgid(), kept[7]};

	weir_emit(ctx, canaries, &canary);
	return 0;
}
