/* Reads a system call's arguments from its registers, as the samples of 2015 did. */
#include <weir.h>

struct seen {
	long fd, count, offset;
};
WEIR_CHANNEL(calls, struct seen);

SEC("kprobe/sys_pwrite64")
int on_pwrite(struct pt_regs *ctx)
{
	return weir_emit(
		ctx, calls,
		&(struct seen){PT_REGS_PARM1(ctx), PT_REGS_PARM3(ctx), PT_REGS_PARM4(ctx)});
}
