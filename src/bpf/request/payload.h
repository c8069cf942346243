/* The bytes that the current system call has just read or written, from the task's own buffer. */
#pragma once

#include "bpf/request/connection.h"

#include <linux/errno.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__x86_64__)
struct pt_regs___call {
	u64 orig_ax, ax, si;
};
#else
struct pt_regs___call {
	u64 regs[31];
	s32 syscallno;
};
#endif

#pragma clang attribute pop

enum direction {
	INWARD,
	OUTWARD
};

struct user_span {
	const void *base;
	u64 size;
};

#define MESSAGE_VECTOR_OFFSET 16 /* of msg_iov in a struct msghdr */

/* The current system call, and its second argument. io_uring works outside of any, so it has none.
 */
static inline s64 current_call(const void **argument)
{
	const struct pt_regs___call *registers =
		(void *)bpf_task_pt_regs(bpf_get_current_task_btf());

#if defined(__x86_64__)
	*argument = (const void *)registers->si;
	return registers->ax == (u64)-ENOSYS ? (s64)registers->orig_ax : -1;
#else
	*argument = (const void *)registers->regs[1];
	return registers->syscallno;
#endif
}

/* Where the first of the SIZE bytes are. Of a vector, that is its first part. */
static inline struct user_span find_payload(enum direction direction, u64 size)
{
	struct user_span span = {.size = size};
	s64 call = current_call(&span.base);

	if (call == config.plain_calls[direction] || call == config.addressed_calls[direction])
		return span;
	if (call == config.message_calls[direction])
		bpf_probe_read_user(&span.base, sizeof(span.base),
				    span.base + MESSAGE_VECTOR_OFFSET);
	else if (call != config.vector_calls[direction])
		return (struct user_span){};
	bpf_probe_read_user(&span, sizeof(span), span.base);
	span.size = MIN(span.size, size);
	return span;
}

/* Copies up to ROOM of them, where ROOM is at most REQUEST_PREFIX_MAX, and says how many. */
static __always_inline u32 copy_payload(u8 *to, u64 room, enum direction direction, u64 size)
{
	struct user_span span = find_payload(direction, size);
	u64 count = MIN(span.size, room);

	barrier_var(count);
	if (!count || count > REQUEST_PREFIX_MAX || bpf_probe_read_user(to, count, span.base))
		return 0;
	return count;
}
