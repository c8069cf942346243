/* What the scheduler's programs report of a watched thread. */
#pragma once

#include <linux/types.h>

enum move {
	MOVE_BLOCKED,	/* with its stack */
	MOVE_PREEMPTED, /* likewise; the other task takes the CPU */
	MOVE_WOKEN,	/* by the other task, with that one's stack, or by an interrupt */
	MOVE_RESUMED,	/* the other task gives the CPU up */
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

struct scheduling {
	__u32 tid;
	__u16 move;
	__u16 cause; /* an enum cause_kind */
	/* Of a task in scope; else 0. */
	__u32 other_tid;
	__u32 other_pid;
	union {
		__u64 held_for; /* how long the other task had the CPU */
		__u64 interrupt;
	};
	char device[24];
};
