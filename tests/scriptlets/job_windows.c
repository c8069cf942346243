/* Of window_edges' jobs, every third is cancelled. The function mark() is a trigger. */
#include <weir.h>

SEC("uprobe/$exe:begin")
int BPF_KPROBE(on_begin, long key)
{
	weir_window_begin(ctx, key);
	return 0;
}

SEC("uprobe/$exe:end")
int BPF_KPROBE(on_end, long key)
{
	if ((u64)key % 3)
		weir_window_end(ctx, key);
	else
		weir_window_cancel(ctx, key);
	return 0;
}

SEC("uprobe/$exe:mark")
int on_mark(struct pt_regs *ctx)
{
	weir_trigger(ctx);
	return 0;
}
