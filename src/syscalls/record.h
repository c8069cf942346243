/* The streams that tracing system calls yields, and a call as their records tell it. */
#pragma once

#include "abi/syscall.h"
#include "event/recording.h"
#include "syscalls/table.h"

const char *syscall_stream_name(enum syscall_stream kind);
struct format *syscall_stream_format(enum syscall_stream kind);

/* Which of a recording's streams those are; NULL where it lacks one. */
struct syscall_streams {
	const struct stream *of_kind[SYSCALL_STREAM_NONE];
};

struct syscall_streams syscall_streams_find(const struct recording *recording);

static inline enum syscall_stream syscall_stream_of(const struct syscall_streams *streams,
						    const struct event *event)
{
	enum syscall_stream kind = event->kind == EVENT_SAMPLE ? 0 : SYSCALL_STREAM_NONE;

	while (kind < SYSCALL_STREAM_NONE && streams->of_kind[kind] != event->stream)
		kind++;
	return kind;
}

/* Where the kernel summed the calls, a recording has these, each followed by a call's name. */
#define SYSCALL_HISTOGRAM_PREFIX "syscall:"
#define SYSCALL_ERRORS_PREFIX "syscall errors:"
#define UNKNOWN_CALLS "unknown" /* all those without a name */

/* It borrows the pieces from the raw data. */
struct call {
	const struct syscall *syscall; /* NULL for an unknown number */
	struct syscall_record record;
	bool has_returned;
	struct bytes entry_pieces;
	struct bytes exit_pieces;
};

/* Takes any bytes: what is missing from them is 0. */
void call_read(struct call *call, struct bytes raw, bool is_exit);

/* The errno with which it failed, or 0. */
static inline int call_errno(const struct call *call)
{
	s64 result = call->record.result;

	return call->has_returned && result < 0 && result >= -ERRNO_MAX ? (int)-result : 0;
}

static inline bool call_never_returns(const struct call *call)
{
	return call->syscall && !call->syscall->result;
}

struct call_piece {
	const u8 *data; /* NULL if it was not copied */
	size_t size;
	bool is_cut;
	bool is_unreadable;
};

/* The next piece with that NAME. PIECES is moved past it. */
struct call_piece piece_next(struct bytes *pieces, u8 name);
