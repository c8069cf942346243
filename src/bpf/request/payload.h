/* The bytes that the current system call has just read or written, from the task's own buffer. */
#pragma once

#include "bpf/request/connection.h"

#include <linux/errno.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__x86_64__)
struct pt_regs___call {
	u64 orig_ax, ax, si, dx;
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

#define MESSAGE_VECTOR_OFFSET 16 /* of msg_iov and msg_iovlen in a struct msghdr */

/*
 * The current system call, with its second and third arguments. io_uring works outside of any, so
 * it has none.
 */
static inline s64 current_call(struct user_span *arguments)
{
	const struct pt_regs___call *registers =
		(void *)bpf_task_pt_regs(bpf_get_current_task_btf());

#if defined(__x86_64__)
	*arguments = (struct user_span){(const void *)registers->si, registers->dx};
	return registers->ax == (u64)-ENOSYS ? (s64)registers->orig_ax : -1;
#else
	*arguments = (struct user_span){(const void *)registers->regs[1], registers->regs[2]};
	return registers->syscallno;
#endif
}

/* Sets *SPAN to the call's buffer, or to nothing. True if it is an array of spans instead. */
static inline bool find_buffer(enum direction direction, struct user_span *span)
{
	s64 call = current_call(span);

	if (call == config.plain_calls[direction] || call == config.addressed_calls[direction])
		return false;
	if (call == config.message_calls[direction])
		return !bpf_probe_read_user(span, sizeof(*span),
					    span->base + MESSAGE_VECTOR_OFFSET);
	if (call != config.vector_calls[direction])
		*span = (struct user_span){};
	return span->base;
}

/* Where the first of the SIZE bytes are. Of a vector, that is its first part. */
static __always_inline struct user_span find_payload(enum direction direction, u64 size)
{
	struct user_span span;

	if (find_buffer(direction, &span))
		bpf_probe_read_user(&span, sizeof(span), span.base);
	span.size = MIN(span.size, size);
	return span;
}

/* The last eight bytes of those in END and then those of SPAN; 0 if they cannot be read. */
static __always_inline u64 shift_in(u64 end, struct user_span span)
{
	u64 bytes = 0, count = MIN(span.size, sizeof(end));

	barrier_var(count);
	if (!count || count > sizeof(end))
		return end;
	if (bpf_probe_read_user(&bytes, count, span.base + span.size - count))
		return 0;
	return count == sizeof(end) ? bytes : end >> 8 * count | bytes << (64 - 8 * count);
}

/* The last eight bytes that were written, given the END before this call. */
__noinline u64 written_end(u64 end, u64 size)
{
	struct user_span span, last[2];

	if (!find_buffer(OUTWARD, &span))
		return span.size == size ? shift_in(end, span) : 0;
	if (span.size == 1) {
		bpf_probe_read_user(last, sizeof(*last), span.base);
		return shift_in(end, last[0]);
	}
	bpf_probe_read_user(last, sizeof(last), span.base + (span.size - 2) * sizeof(*last));
	return shift_in(last[1].size < sizeof(end) ? shift_in(0, last[0]) : 0, last[1]);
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
