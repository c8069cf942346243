/*
 * The words that a tracepoint's print fmt has for the values of its fields: `D` for a task's state,
 * `GFP_KERNEL|__GFP_ZERO` for flags, `127.0.0.1` for four bytes.
 *
 * libtraceevent can run a print fmt, but it trusts both that and the data, and here they may come
 * from anyone's file. Whatever this module does not understand leaves a field as it is.
 */
#pragma once

#include "base/buffer.h"
#include "event/format.h"

/* NULL if the format's print fmt has no such words. The result borrows that text. */
struct phrasebook *phrasebook_new(const struct format *format);
void phrasebook_free(struct phrasebook *book);

/* Appends the words for FIELD's value, or returns false if there are none. BOOK may be NULL. */
bool phrasebook_add_text(struct buffer *out, const struct phrasebook *book,
			 const struct field *field, struct bytes raw);
