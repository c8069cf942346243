/*
 * Frames that are not native addresses: a function of Python, Java or JavaScript, or a marker such
 * as "[gc]". In a call chain each is a word that no address can be, and the recording says what the
 * words stand for. So stages copy, hold and drop such chains like any other.
 */
#pragma once

#include "base/intern.h"

/* What one recording's frames may take in memory. Beyond it, new ones have no name. */
#define TYPED_FRAMES_MEMORY (64 * MIB)
#define TYPED_FRAME_TEXT_MAX 1024

/* Whose code a function is. Recordings hold these numbers. */
enum code_owner {
	OWNER_PROGRAM,
	OWNER_PACKAGE, /* an installed library or framework */
	OWNER_RUNTIME, /* the language's standard library, and the runtime itself */
	OWNER_COUNT,
};

/* Strings are NULL and the line is 0 where unknown. */
struct typed_frame {
	const char *symbol; /* the qualified name; a marker's is in brackets */
	const char *language;
	const char *file;
	u32 line;
	u16 owner;	/* enum code_owner */
	u16 is_inlined; /* into the next frame */
};

struct typed_frames {
	struct interner texts;
	struct interner frames;
	struct table by_word;
	VECTOR(u64) standing; /* the words that are in no chain, in the order of their coming */
	size_t memory;
};

#define TYPED_FRAME_TAG 0x7e

/* The word of a frame of which nothing is known. */
#define TYPED_FRAME_UNKNOWN ((u64)TYPED_FRAME_TAG << 56)

static inline bool word_is_typed(u64 word)
{
	return word >> 56 == TYPED_FRAME_TAG;
}

/* A word for a frame that stands beside the chains, and so is in every part of a recording. */
static inline u64 typed_frame_standing_word(u64 hash)
{
	return TYPED_FRAME_UNKNOWN | (hash >> 8 & ~3ULL) | 2;
}

void typed_frames_free(struct typed_frames *frames);
DEFINE_AUTO(struct typed_frames *, typed_frames_free)

/* The word for FRAME, whose strings are copied. It hashes them, so keep words that recur. */
u64 typed_frame_add(struct typed_frames *frames, const struct typed_frame *frame);
/* Takes a frame from a file, where it has its word already. A word keeps its first meaning. */
void typed_frame_define(struct typed_frames *frames, u64 word, const struct typed_frame *frame);
/* NULL if WORD has no meaning. It lasts as long as FRAMES. */
const struct typed_frame *typed_frame_find(const struct typed_frames *frames, u64 word);
