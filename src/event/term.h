/*
 * Private to event/: an argument of a print fmt that depends on at most one field. It is C, with
 * the kernel's __print_symbolic() and __print_flags().
 */
#pragma once

#include "base/buffer.h"
#include "event/format.h"

struct term;

/* What parsing one argument has found. */
struct reading {
	struct term *term;	   /* NULL if it is beyond this module */
	const struct field *field; /* that it uses, or NULL */
	bool is_whole;		   /* it is that field, or looks all of its bits up in a table */
};

/* Reads the argument at *TEXT, which the term borrows, and moves on to the comma or the end. */
struct reading term_parse(const char **text, const struct format *format);
void term_free(struct term *term);

/* Appends what the term comes to if its field holds VALUE. False if that is no text. */
bool term_add_text(struct buffer *out, const struct term *term, u64 value);

/* The end of the string or character that starts with the quote at TEXT. */
const char *literal_end(const char *text);
