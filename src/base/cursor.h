/*
 * The one way to read untrusted bytes. A read past the end yields zeroes and sets `overrun`, which
 * stays set, so a parser reads a whole structure and checks once.
 */
#pragma once

#include "base/types.h"

#include <string.h>

struct cursor {
	const u8 *at;
	size_t left;
	bool overrun;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){.at = data, .left = size};
}

/* The next SIZE bytes, at any alignment, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, u64 size)
{
	const u8 *start = cursor->at;

	if (unlikely(size > cursor->left)) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return start;
}

static inline const void *cursor_take_array(struct cursor *cursor, u64 count, size_t item_size)
{
	u64 size;

	return cursor_take(cursor, __builtin_mul_overflow(count, item_size, &size) ? ~0ULL : size);
}

/* A cursor over the next SIZE bytes, which CURSOR skips. */
static inline struct cursor cursor_split(struct cursor *cursor, u64 size)
{
	const void *start = cursor_take(cursor, size);

	return cursor->overrun ? (struct cursor){.overrun = true} : cursor_over(start, size);
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *from = cursor_take(cursor, size);

	if (likely(from))
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

/* The next TYPE, in the machine's byte order. */
#define cursor_read(cursor, type)                             \
	({                                                    \
		type value_;                                  \
		cursor_copy(cursor, &value_, sizeof(value_)); \
		value_;                                       \
	})

/* The next string and its NUL; "" if there is no NUL. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;

	return cursor_take(cursor, length + 1) ?: "";
}
