/*
 * What the scheduler's programs report.
 *
 * A watched thread, such as one with a window open, has every move reported as it happens. Any
 * other in scope can be followed: the times of its moves are only noted, and a wait that has proved
 * long is reported afterwards, when the thread is back with its stack as it left it.
 */
#pragma once

#include <linux/types.h>

enum move {
	MOVE_BLOCKED,	/* with its stack */
	MOVE_PREEMPTED, /* likewise */
	MOVE_WOKEN,	/* by the other task, with that one's stack, or by an interrupt */
	MOVE_RESUMED,	/* the other task gives the CPU up */
	MOVE_RETURNED, /* the same of a followed thread, with its stack and the times of its wait */
	MOVE_HANDOVER, /* of no thread: the other task ends a turn on a CPU that others wait for */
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

/* As enum cause_kind. */
enum other {
	OTHER_TASK,
	OTHER_OUTSIDE,
	OTHER_INTERRUPT,
	OTHER_IDLE,
};

#define BEFORE_THE_RUN 1 /* as a time */
#define CGROUP_NAME_SIZE 80

struct scheduling {
	__u32 tid;
	__u8 move;
	__u8 other;
	__u16 cpu;	 /* for which a thread that returns has waited */
	__u32 other_tid; /* of a task in scope */
	__u32 other_pid; /* of any task that the recorder's namespace has */
	__u64 interrupt;
	__u64 left;    /* when a thread that returns went to sleep; 0 if that is not reported */
	__u64 ready;   /* and when it became runnable */
	char name[24]; /* of a device's interrupt, or of a process out of scope */
	char cgroup[CGROUP_NAME_SIZE]; /* of that process, or else left off */
};

/* As enum note_kind. */
enum noted {
	NOTED_QUOTA = 1,
	NOTED_FILE,
	NOTED_MEMORY,
	NOTED_STEAL,
	NOTED_SKIPPED,
};

#define PATH_DEPTH_MAX 12
#define PATH_ROOM 256 /* a name is begun only within this, and is no longer than a cgroup's */

struct kernel_note {
	__u32 kind;
	__u32 is_whole; /* the path reaches its root */
	__u64 amount;
	__u64 period;
	char device[32];
	char path[PATH_ROOM + CGROUP_NAME_SIZE]; /* names with their NULs, the last one first */
};

/* Keeps the reports of one CPU to a budget, by doubling the length that a wait needs. */
struct report_rate {
	__u64 since;
	__u32 count;
	__u32 doublings;
};

struct cpu_state {
	__u64 interrupts[LEVEL_COUNT];
	__u64 turn_began; /* by the run queue's clock */
	__u64 stolen;	  /* from the CPU, until then */
	__u32 returning;  /* the task whose `arrival` waits for its stack */
	struct report_rate departures, long_waits, short_waits, odd_wakings;
	struct scheduling arrival;
};

#define FOLLOWED_MAX 65536

/* One for each remainder of a thread's id. A thread that finds its place taken is watched. */
struct followed_thread {
	__u32 id;
	__u16 cpu;
	__u8 is_reported : 1; /* its wait is */
	__u8 is_sampled : 1;  /* and stands for the skipped ones */
	__u8 calls;	      /* how many wake-ups in a row came from outside, up to ROUTINE */
	__u64 left;	      /* 0 while it is on a CPU */
	__u64 ready;	      /* 0 while it sleeps; on a CPU, since when it has been */
	__u64 throttled;      /* its cgroups' throttled time, when it became ready */
	__u64 skipping_since;
	__u32 skipped; /* the length of the short waits since then */
	/* The file of which it last asked for a page, and where its program was. */
	__u32 faulted_at;
	__u64 mapping;
	__u64 reclaim_noted;
};

enum scheduler_area {
	AREA_MARKS,
	AREA_CPUS,
	AREA_FOLLOWED,
};

enum scheduler_record {
	RECORD_WITH_STACK,
	RECORD_BARE,
	RECORD_NOTE,
};

#define FILE_CALLS_MAX 512

struct scheduler_config {
	__u32 mark_mask;
	__u32 followed_mask;
	__u32 eagerness;  /* how many departures of followed threads a CPU reports, each 100 ms */
	__u8 watches_all; /* in scope while the gate is open, in a window or not */
	__u8 follows_all;
	__u8 has_return_hook;
	__u64 file_calls[FILE_CALLS_MAX / 64]; /* the system calls that begin with a descriptor */
};
