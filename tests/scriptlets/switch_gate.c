/* The offset of a numbered call says whether the gate is to be open. */
#include <weir.h>

SEC("tp/syscalls/sys_enter_lseek")
int on_lseek(struct trace_event_raw_sys_enter *ctx)
{
	if (ctx->args[0] != 777)
		return 0;
	if (ctx->args[1] % 2)
		weir_sampling_on();
	else
		weir_sampling_off();
	return 0;
}
