/* With clang 14's -mcpu=v3, the verifier of Linux 6.1 loses the bound of this index. */
#include <weir.h>

WEIR_CHANNEL(slots, u64);
u32 counts[20];

static __always_inline u64 highest_bit(u32 value)
{
	u32 bit = 0;

#pragma unroll
	for (int i = 4; i > 0; i--) {
		u32 step = (value >= 1U << (1 << i)) << i;

		value >>= step;
		bit |= step;
	}
	return bit | value >> 1;
}

SEC("tp/sched/sched_process_exit")
int on_exit(void *ctx)
{
	u64 now = bpf_ktime_get_ns();
	u64 slot = now >> 32 ? highest_bit(now >> 32) + 32 : highest_bit(now);

	if (slot >= 20)
		slot = 19;
	__sync_fetch_and_add(&counts[slot], 1);
	weir_emit(ctx, slots, &(u64){counts[19]});
	return 0;
}
