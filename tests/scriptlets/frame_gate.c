#include <weir.h>

SEC("uprobe/$exe:frame_begin")
int on_begin(struct pt_regs *ctx)
{
	weir_sampling_on();
	return 0;
}

SEC("uprobe/$exe:frame_end")
int on_end(struct pt_regs *ctx)
{
	weir_sampling_off();
	return 0;
}
