/* Uses all of weir.h that needs no option, on the calls of the workload `numbered`. */
#include <weir.h>

enum parity {
	EVEN,
	ODD
};

struct number {
	u64 value;
	enum parity parity;
	struct {
		short negated;
		u8 digits[2];
	} inner;
};

struct full_frame {
	u64 words[60];
};

WEIR_CHANNEL(numbers, struct number);
WEIR_CHANNEL(tasks, struct weir_task);
WEIR_CHANNEL(plain, u32);
WEIR_CHANNEL(full, struct full_frame);
WEIR_HISTOGRAM(values);

const volatile u64 stop_at = -1;

static __noinline void emit_number(void *ctx, u64 value)
{
	struct number number = {value, value % 2, {-value, {value / 10, value % 10}}};

	weir_emit(ctx, numbers, &number);
}

static long count_up(u32 index, void **ctx)
{
	weir_emit(*ctx, plain, &index);
	return 0;
}

SEC("tp/syscalls/sys_enter_lseek")
int on_lseek(struct trace_event_raw_sys_enter *ctx)
{
	u64 value = ctx->args[1];
	struct weir_task task;

	if (ctx->args[0] != 777)
		return 0;
	emit_number(ctx, value);
	weir_histogram(values, value);
	weir_printf(ctx, "call %llu of %s", value, "lseek");
	if (value < 2) {
		__builtin_memset(&task, 'x', sizeof(task));
		weir_task(&task, value ? sizeof(task) : offsetof(struct weir_task, comm));
		weir_emit(ctx, tasks, &task);
	}
	if (value == 3) {
		void *context = ctx;

		bpf_loop(4, count_up, &context, 0);
		weir_printf(ctx, "no values");
	}
	if (value == stop_at)
		weir_stop();
	return value % 2;
}

SEC("tp/syscalls/sys_enter_exit_group")
int on_exit(void *ctx)
{
	struct full_frame full;

#pragma unroll
	for (int i = 0; i < 60; i++)
		((volatile u64 *)full.words)[i] = i;
	return !weir_emit(ctx, full, &full);
}
