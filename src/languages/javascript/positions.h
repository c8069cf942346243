/*
 * V8's table of the source position of each optimised instruction, from bytes that may be anything.
 */
#pragma once

#include "base/types.h"

/* The number of the inlining that a position lies in, or -1 for the function itself. */
static inline s32 v8_position_inlining(u64 position)
{
	return (s32)(position >> 31 & 0xffff) - 1;
}

/* The position of the instruction at OFFSET, or 0. */
u64 v8_position_at(struct bytes table, u64 offset);
