/* A line of text in the middle of each sleep. */
#include <weir.h>

SEC("tp_btf/hrtimer_start")
int on_timer(void *ctx)
{
	weir_printf(ctx, "hello from the kernel\n");
	return 0;
}
