/* The ways in which a request loses time, and how a stack gives each of them away. */
#pragma once

#include "analysis/lexicon.h"

enum mechanism {
	MECHANISM_CODE,
	MECHANISM_QUEUE,
	MECHANISM_LOCK,
	MECHANISM_GIL,
	MECHANISM_GC,
	MECHANISM_CHANNEL,
	MECHANISM_PEER,
	MECHANISM_IDLE,
	MECHANISM_SLEEP,
	MECHANISM_CHILD,
	MECHANISM_DNS,
	MECHANISM_CPU_CONTENTION,
	MECHANISM_CPU_QUOTA,
	MECHANISM_STEAL,
	MECHANISM_INTERRUPTS,
	MECHANISM_DISK,
	MECHANISM_PAGE_FAULT,
	MECHANISM_MEMORY_PRESSURE,
	MECHANISM_FORK,
	MECHANISM_MMAP_LOCK,
	MECHANISM_RETRANSMIT,
	MECHANISM_DELAYED_ACK,
	MECHANISM_SLOW_READER,
	MECHANISM_UNKNOWN,
	MECHANISM_COUNT,
};

struct mechanism_facts {
	const char *name; /* as JSON has it */
	bool has_holder;  /* the chain goes on in the thread that ended the wait */
	bool is_anywhere; /* where it strikes a program says nothing about it */
};

extern const struct mechanism_facts mechanisms[MECHANISM_COUNT];

enum sign_trait {
	SIGN_RUNNING = 1 << 0, /* it holds for a sample */
	SIGN_BLOCKED = 1 << 1, /* it holds for a sleeper */
	SIGN_KERNEL = 1 << 2,  /* its frames are the kernel's */
	/* Such a wait serves many ends: with a timer to end it, it was a sleep. */
	SIGN_GENERAL = 1 << 3,
	SIGN_SOCKET = 1 << 4,	/* it may be for a socket, whose state then says more */
	SIGN_FOR_WORK = 1 << 5, /* a thread waits so when it has nothing to do */
	SIGN_SAYS_ALL = 1 << 6, /* its place, and who ends it, are beside the point */
	SIGN_WAKING = 1 << 7,	/* it holds for the one who ends a wait */
	SIGN_STOPPED = 1 << 8,	/* the whole process is, from outside */
	SIGN_LOOP = 1 << 9,	/* the program's frames below it only started the event loop */
};

/* One row of the table of evidence. */
struct sign {
	enum mechanism mechanism;
	u32 traits;
	const char *what; /* the kind of lock or of operation, in plain words; or NULL */
	/* Names divided by '|', each of which may begin or end with '*'. */
	const char *frames; /* one is in the stack */
	const char *under;  /* and one of these too; or NULL */
};

/* What one stack shows. */
struct stack_signs {
	const struct sign *running, *blocked, *waking; /* each may be NULL */
	u32 waiter; /* the program's function that waits, outside the frames of its lock */
};

/* One for each stack of the lexicon. The caller frees it. */
struct stack_signs *signs_read(const struct lexicon *lexicon);
