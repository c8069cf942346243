/* Comparing names, and making untrusted text safe to show. */
#pragma once

#include "base/buffer.h"

static inline bool text_is(const char *text, const char *other)
{
	return !strcmp(text, other);
}

/* What follows PREFIX in TEXT, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

bool text_is_glob(const char *text);
bool text_matches(const char *text, const char *glob);

/* The length of the valid UTF-8 character that starts the SIZE bytes at TEXT, or 0. */
size_t text_character_length(const char *text, size_t size);

/*
 * Appends TEXT with control characters and invalid UTF-8 as C escapes, so that it cannot drive a
 * terminal. If QUOTE is not NUL, that character and backslashes are escaped too.
 */
void text_escape(struct buffer *out, const char *text, size_t size, char quote);
/* A copy of a message with the same escapes, but its newlines and tabs intact. */
char *text_printable(const char *message);

/* Finds the name that a mistyped one most likely means: set `typed`, then offer each name. */
struct suggestion {
	const char *typed;
	const char *best; /* borrowed; NULL while nothing is close */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);
