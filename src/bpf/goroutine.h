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

/* In a system call: the current g, or anything if the call came from C code. */
static __always_inline u64 g_register(void)
{
	const struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

#if defined(__x86_64__)
	return registers->r14;
#else
	return registers->regs[G_REGISTER];
#endif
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
