/*
 * Sentences with names in them. A name comes from the recording, so it is escaped; and it stands
 * between two marks that it cannot contain, which each medium turns into its own kind of emphasis.
 */
#pragma once

#include "analysis/lexicon.h"
#include "base/buffer.h"

#define NAME_OPEN "\1"
#define NAME_CLOSE "\2"

void prose_add_name(struct buffer *out, const char *name);
void prose_add_function(struct buffer *out, const struct lexicon *lexicon, u32 function);
/* "1 window", "2,000 windows" */
void prose_add_count(struct buffer *out, u64 count, const char *noun);

/* "main > handle > read", without the start-up code, and with a deep one's middle left out. */
void prose_add_stack(struct buffer *out, const struct lexicon *lexicon, u32 stack);
/* The same, but with only one frame of the kernel's. */
void prose_add_user_stack(struct buffer *out, const struct lexicon *lexicon, u32 stack);

/* Of the kernel's frames, the innermost that says why the task is there; or NO_FUNCTION. */
u32 telling_kernel_function(const struct lexicon *lexicon, u32 stack);

struct prose_style {
	const char *open, *close; /* in place of the marks */
	bool marks_take_room;
	size_t width; /* 0 never wraps */
};

/* Lines break between words, never in a name, and go on in the column where the first began. */
void prose_render(struct buffer *out, const char *prose, const struct prose_style *style);

/* Appends NAME, escaped, and cut to at most COLUMNS. Returns how many it took. */
size_t add_name_within(struct buffer *out, const char *name, size_t columns);
