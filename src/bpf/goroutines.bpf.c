/* The probe on the slow paths where one goroutine readies another. */
#include "bpf/goroutine.h"

/* Its context is laid out as the kernel's own struct, so it needs no relocation. */
#if defined(__x86_64__)
enum {
	FIRST_ARGUMENT = 10,
	SECOND_ARGUMENT = 5,
	INSTRUCTION = 16
}; /* ax, bx, ip */
#else
enum {
	FIRST_ARGUMENT = 0,
	SECOND_ARGUMENT = 1,
	INSTRUCTION = 32
};
#endif

/* The wait of the goroutine that WAITER stands for, if a scan has seen that very wait; else 0. */
static __always_inline u64 take_wait(struct goroutine_table *table,
				     const struct go_follower *follower, u32 pid, u64 waiter)
{
	u64 g = user_word(waiter + SUDOG_G);
	u32 id = goroutine_id(pid, g);
	struct goroutine_slot *slot = &table->slots[GOROUTINE_SLOT(id)];
	u64 wait = slot->parked;

	if (wait >> 8 != id || wait != GOROUTINE_PARKED(id, (u8)user_word(g + follower->turns)))
		return 0;
	slot->parked = 0;
	return wait;
}

static __always_inline void report(void *context, struct goroutine_table *table,
				   const struct go_follower *follower, u64 waiter, u64 limit)
{
	u32 pid = current_ids() >> 32;
	struct go_woken woken = {};
	u64 any = 0;

	for (u64 i = 0; i < GO_WOKEN_MAX && i < limit && waiter; i++) {
		any |= woken.waits[i] = take_wait(table, follower, pid, waiter);
		waiter = user_word(waiter + SUDOG_NEXT);
	}

	struct record *record = any ? record_open(context, 0) : NULL;

	if (!record)
		return;
	bpf_probe_read_kernel(record->payload, sizeof(woken), &woken);
	record_close(context, 0, record, sizeof(woken));
}

PROGRAM int weir_readying(u64 *registers)
{
	struct goroutine_table *table = area(0);
	u32 pid = current_ids() >> 32, probe = 0;
	const struct go_process_slot *process = go_process_of(table, pid);

	if (!process || !process->follower)
		return 0;

	struct go_follower *follower =
		&table->followers[(process->follower - 1U) % GO_FOLLOWED_MAX];
	u64 address = registers[INSTRUCTION];
	u64 first = registers[FIRST_ARGUMENT], second = registers[SECOND_ARGUMENT];

	while (probe < GO_PROBE_CLOSE && follower->addresses[probe] != address)
		probe++;
	follower->hits[probe]++;

	u64 waiter = probe == GO_PROBE_CLOSE  ? user_word(first + follower->receivers)
		     : probe >= GO_PROBE_SEND ? second
					      : first;

	if (in_scope())
		report(registers, table, follower, waiter,
		       probe == GO_PROBE_CLOSE ? GO_WOKEN_MAX : 1);
	return 0;
}
