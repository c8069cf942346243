/* What the scheduler's programs report of a watched thread. */
#pragma once

#include <linux/types.h>

enum move {
	MOVE_BLOCKED,	/* with its stack */
	MOVE_PREEMPTED, /* likewise */
	MOVE_WOKEN,	/* by the other task, with that one's stack, or by an interrupt */
	MOVE_RESUMED,	/* the other task gives the CPU up */
	MOVE_HANDOVER,	/* of no thread: the other task takes a CPU for which one may be waiting */
};

/* The contexts that can interrupt a task, each able to run inside the ones that follow it. */
enum interrupt_level {
	LEVEL_TIMER,
	LEVEL_HARD,
	LEVEL_SOFT,
	LEVEL_COUNT,
};

/* What runs on a level: 0, one of these, or the address of the name of a device's interrupt. */
enum interrupt {
	INTERRUPT_TIMER = 1,
	INTERRUPT_CALL,
	INTERRUPT_WORK,
	INTERRUPT_DEVICE, /* stands for that address in a record */
	INTERRUPT_SOFT,	  /* plus the softirq's number */
};

/* After a preemption, this many handovers of that CPU are reported, unless it falls idle first. */
#define HANDOVERS_FOLLOWED 16

struct cpu_notes {
	__u64 interrupts[LEVEL_COUNT];
	__u64 handovers_left;
};

struct scheduling {
	__u32 tid;
	__u16 move;
	__u16 cause; /* an enum cause_kind */
	/* Of a task in scope; else 0. */
	__u32 other_tid;
	__u32 other_pid;
	__u64 interrupt;
	char device[24];
};
