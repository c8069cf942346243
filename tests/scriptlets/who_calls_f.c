#include <weir.h>

WEIR_CHANNEL(callers, struct weir_task);

SEC("uprobe/$exe:f")
int on_f(struct pt_regs *ctx)
{
	struct weir_task task;

	weir_task(&task, sizeof(task));
	weir_emit(ctx, callers, &task);
	return 0;
}
