/*
 * Counts the page faults of each call of a function.
 * A counter belongs to a CPU, so pin the program:
 *
 *	taskset 1 weir record -e examples/faults_in_function.c --define 'FUNCTION="load"' -- ./app
 */
#include <weir.h>

#ifndef FUNCTION
#define FUNCTION "work"
#endif

struct call {
	u64 faults;
};
WEIR_CHANNEL(calls, struct call);
WEIR_COUNTER(faults, "page-faults");

u64 at_entry;

SEC("uprobe/$exe:" FUNCTION)
int enter(struct pt_regs *ctx)
{
	weir_counter(faults, &at_entry);
	return 0;
}

SEC("uretprobe/$exe:" FUNCTION)
int leave(struct pt_regs *ctx)
{
	u64 now;

	if (!weir_counter(faults, &now))
		weir_emit(ctx, calls, &(struct call){now - at_entry});
	return 0;
}
