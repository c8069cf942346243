/*
 * Joins each exit to its own entry. An exit names its entry by time, so one whose entry was lost
 * finds none, and an entry whose exit was lost is never given another's.
 */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "syscalls/pattern.h"

/* Which calls of a recording are wanted. */
struct call_choice {
	struct syscall_set set;
	u64 least_duration;
	bool only_successes;
	bool only_failures;
};

/* The latest entry of one thread. */
struct open_call {
	bool is_open;
	bool is_tentative;   /* not to be shown unless its exit is */
	struct event origin; /* its ids, CPU and time */
	struct call call;
	struct buffer pieces;

	/* For the user to fill in, as an exec can change both before the exit. */
	const char *comm;
	struct buffer stack;
};

/* Zeroed, it is empty and wants every call. */
struct call_pairs {
	const struct call_choice *choice;
	struct table by_thread;
};

void call_pairs_deinit(struct call_pairs *pairs);

/* The thread's open call, or NULL. */
struct open_call *call_pairs_find(const struct call_pairs *pairs, u32 tid);
/* Opens a call in place of the thread's last. NULL if it is not wanted. */
struct open_call *call_pairs_enter(struct call_pairs *pairs, const struct event *event);
/*
 * Reads an exit into CALL, with the pieces of its entry, which is closed and left in *ENTRY, or
 * NULL. Both last until the next change. False if the call is not wanted.
 */
bool call_pairs_exit(struct call_pairs *pairs, const struct event *event, struct call *call,
		     struct open_call **entry);
/* For a thread that has ended. */
void call_pairs_forget(struct call_pairs *pairs, u32 tid);

/* Whether the exit EVENT of CALL tells how long it took, and how long. */
static inline bool call_duration(const struct call *call, const struct event *event, u64 *duration)
{
	*duration = event->time - MIN(call->record.start, event->time);
	return call->has_returned && !(call->record.flags & SYSCALL_UNDERWAY);
}
