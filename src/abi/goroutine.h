/* What BPF programs and user space tell each other of Go processes. */
#pragma once

#include <linux/types.h>

/* Members of the runtime's structs that no release has moved. Each program's types confirm it. */
#define G_STACK_END 8 /* g.stack.hi */
#define G_THREAD 48   /* g.m */
#define G_SELF 72     /* g.sched.g */
#define SUDOG_G 0
#define SUDOG_NEXT 8

#if defined(__x86_64__)
#define G_REGISTER 18 /* r14, among a record's registers */
#else
#define G_REGISTER 28
#endif

/*
 * A goroutine is followed as a thread with an id that no real one can have. The runtime reuses a g
 * as a pool does its threads, and the id goes with it.
 */
#define GOROUTINE_BIT (1U << 30)

static inline __u32 goroutine_id(__u32 pid, __u64 g)
{
	return GOROUTINE_BIT | ((g >> 8) + pid * 0x9e3779b1U) % GOROUTINE_BIT;
}

#define GO_PROCESS_SLOTS 4096 /* by pid; of two processes that collide, the first keeps it */
#define GO_FOLLOWED_MAX 32

struct go_process_slot {
	__u32 pid;
	__s32 g_in_tls;	 /* its offset from the thread pointer; 0 if only G_REGISTER has it */
	__u16 current_g; /* the offset of m.curg */
	__u8 follower;	 /* 1 + its index among the followed processes, or 0 */
	__u8 wish;	 /* an enum go_wish */
};

/* Only a process that uses sockets is worth following. */
enum go_wish {
	GO_UNFOLLOWABLE,
	GO_FOLLOWABLE,
	GO_USES_SOCKETS,
};

/* What a stack of a Go process has beside its frames. */
struct go_trailer {
	__u64 g;      /* that the thread is working for, on whichever stack; or 0 */
	__u64 caller; /* if the function has no frame */
};

/* The slow paths on which one goroutine readies another. */
enum go_probe {
	GO_PROBE_RELEASE,
	GO_PROBE_SIGNAL,
	GO_PROBE_BROADCAST,
	GO_PROBE_SEND,
	GO_PROBE_RECEIVE,
	GO_PROBE_CLOSE,
	GO_PROBE_COUNT,
};

struct go_follower {
	__u64 addresses[GO_PROBE_COUNT];
	__u64 hits[GO_PROBE_COUNT];
	__u32 turns;	 /* the offset of g.trackingSeq, a byte that counts its turns on a thread */
	__u32 receivers; /* that of hchan.recvq */
};

/* Goroutines that share one only blur the ends of each other's waits. */
struct goroutine_slot {
	__u64 parked; /* GOROUTINE_PARKED() of a wait whose end is wanted, or 0 */

	/* Reads of requests and writes of replies by goroutine `id`, until a scan takes them. */
	__u64 id;
	__u64 first_transfer, last_transfer;
	__u64 arrived; /* when the bytes of the first came, if it was a read; else 0 */
};

#define GOROUTINE_PARKED(id, turns) ((__u64)(id) << 8 | (turns))
#define GOROUTINE_SLOT_BITS 14
#define GOROUTINE_SLOT(id) ((__u32)((id)*0x9e3779b1U) >> (32 - GOROUTINE_SLOT_BITS))

struct goroutine_table {
	struct go_process_slot processes[GO_PROCESS_SLOTS];

	/* The rest is there only while goroutines are followed. */
	struct go_follower followers[GO_FOLLOWED_MAX];
	struct goroutine_slot slots[1 << GOROUTINE_SLOT_BITS];
};

#define GO_WOKEN_MAX 16 /* of those that closing a channel wakes */

/* A record of the waker, with the waits that it ends. Each is a GOROUTINE_PARKED(), or 0. */
struct go_woken {
	__u64 waits[GO_WOKEN_MAX];
};
