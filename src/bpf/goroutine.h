/* Goroutines, as any of weir's programs sees them. */
#pragma once

#include "abi/goroutine.h"
#include "bpf/kernel.h"

/* 0 if it cannot be read. */
static __always_inline u64 user_word(u64 address)
{
	u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

static __always_inline struct go_process_slot *go_process_of(struct goroutine_table *table, u32 pid)
{
	struct go_process_slot *process = &table->processes[pid % GO_PROCESS_SLOTS];

	return process->pid == pid ? process : NULL;
}

/* As current_ids() in a call on a socket, but with the goroutine's id for the thread's. */
static inline u64 socket_user_ids(struct goroutine_table *table)
{
	u64 ids = current_ids();
	struct go_process_slot *process = table ? go_process_of(table, ids >> 32) : NULL;

	if (!process || process->wish == GO_UNFOLLOWABLE || !in_scope())
		return ids;

	const struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
#if defined(__x86_64__)
	u64 g = registers->r14;
#else
	u64 g = registers->regs[G_REGISTER];
#endif

	/* In C code the register holds anything. */
	if (!g || user_word(g + G_SELF) != g)
		return ids;
	if (process->wish == GO_FOLLOWABLE) {
		process->wish = GO_USES_SOCKETS;
		ring_doorbell();
	}
	return ids >> 32 << 32 | goroutine_id(ids >> 32, g);
}

/* Shows that ID, if it is a goroutine, is running at the edge of a request. */
static __always_inline void goroutine_note_transfer(struct goroutine_table *table, u32 id, u64 time,
						    u64 arrived)
{
	if (!table || !(id & GOROUTINE_BIT))
		return;

	struct goroutine_slot *slot = &table->slots[GOROUTINE_SLOT(id)];

	slot->last_transfer = time;
	if (slot->id == id)
		return;
	slot->first_transfer = time;
	slot->arrived = arrived;
	barrier();
	slot->id = id;
}
