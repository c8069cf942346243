/*
 * A stack that does not reach its thread's first frame ends in a typed frame of this name. That
 * frame's file says what cut the stack.
 */
#pragma once

#include "event/typed_frame.h"

#define TRUNCATED_FRAME "[truncated]"

enum truncation {
	CUT_NOWHERE,
	CUT_AT_END_OF_COPY,
	CUT_AT_CHAIN_LIMIT, /* the kernel's, for frame pointers */
	CUT_AT_WALK_LIMIT,  /* the unwinder's own */
	CUT_WITHOUT_FRAME_POINTER,
	CUT_WITHOUT_RULES,
	CUT_IN_ANONYMOUS_CODE,
	CUT_IN_UNKNOWN_CODE,
	CUT_IN_PROBE,
	CUT_ON_OTHER_STACK,
	CUT_COUNT,
};

struct truncation_words {
	const char *cause;  /* recordings hold this */
	const char *advice; /* a sentence */
};

extern const struct truncation_words truncations[CUT_COUNT];

/* The word that ends such a stack. */
u64 truncation_word(struct typed_frames *frames, enum truncation cut);
