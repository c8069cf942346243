/*
 * Samples only while one function of a library runs, and records each entry and return.
 *
 *	weir record -e examples/inside_function.c -- xz -k -f build/weir
 *
 * For another function, add --define 'FUNCTION="libsqlite3.so.0:sqlite3_step"'.
 */
#include <weir.h>

#ifndef FUNCTION
#define FUNCTION "liblzma.so.5:lzma_code"
#endif

SEC("uprobe/" FUNCTION)
int enter(struct pt_regs *ctx)
{
	weir_sampling_on();
	return 1;
}

SEC("uretprobe/" FUNCTION)
int leave(struct pt_regs *ctx)
{
	weir_sampling_off();
	return 1;
}
