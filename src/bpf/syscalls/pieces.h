/* Appending pieces of the caller's memory to a system call's open record. */
#pragma once

#include "abi/syscall.h"
#include "bpf/kernel.h"

CONFIG(struct syscall_config);

/* Reads memory anew, so that the verifier forgets how the value came about. */
#define FRESH(place) (*(volatile __typeof__(place) *)&(place))

/* A string is read with room for its NUL and one more byte, which shows whether it was cut. */
#define STRING_MARGIN 2

struct call {
	struct syscall_state *state;
	struct syscall_rule *rule;
	u8 *pieces; /* in the open record */
};

/* The end of the pieces, or NULL if fewer than NEEDED bytes are free. */
static void *pieces_end(const struct call *call, u32 needed)
{
	u64 used = FRESH(call->state->used);

	return used > config.room - needed ? NULL : call->pieces + used;
}

/* Starts a piece, and lowers *LIMIT to the room that is left for its data. */
static __always_inline struct piece_header *piece_begin(const struct call *call, u8 name,
							u64 *limit)
{
	const u32 overhead = sizeof(struct piece_header) + STRING_MARGIN;
	struct piece_header *piece = pieces_end(call, overhead);

	if (!piece)
		return NULL;
	piece->name = name;
	piece->flags = 0;
	*limit = MIN(*limit, config.room - overhead - FRESH(call->state->used));
	return piece;
}

/* SIZE is negative if the memory could not be read. */
static void piece_end(const struct call *call, struct piece_header *piece, long size)
{
	if (size < 0) {
		size = 0;
		piece->flags = PIECE_UNREADABLE;
		call->state->status |= CALL_INCOMPLETE;
	}
	piece->size = size;
	FRESH(call->state->used) += sizeof(*piece) + size;
}

/* Appends the SIZE bytes at ADDRESS, but at most LIMIT. Returns false if the record is full. */
static __always_inline bool add_bytes(const struct call *call, u8 name, u64 address, u64 size,
				      u64 limit)
{
	struct piece_header *piece = piece_begin(call, name, &limit);

	if (!piece)
		return false;
	if (size > limit) {
		size = limit;
		piece->flags = PIECE_CUT;
	}
	barrier_var(size);
	piece_end(call, piece,
		  size > config.room || bpf_probe_read_user(piece + 1, size, (void *)address)
			  ? -1
			  : (long)size);
	return true;
}

/* Appends the string at ADDRESS, but at most LIMIT bytes. Returns NULL if the record is full. */
static __always_inline struct piece_header *add_string(const struct call *call, u8 name,
						       u64 address, u64 limit)
{
	struct piece_header *piece = piece_begin(call, name, &limit);
	u64 room = limit + STRING_MARGIN;

	if (!piece)
		return NULL;
	barrier_var(room);

	long size =
		room > config.room ? -1 : bpf_probe_read_user_str(piece + 1, room, (void *)address);

	if (size == (long)room) {
		size--;
		piece->flags = PIECE_CUT;
	}
	/* The helper counts the NUL, but older kernels give 0 for an empty string. */
	piece_end(call, piece, size > 0 ? size - 1 : size);
	return piece;
}
