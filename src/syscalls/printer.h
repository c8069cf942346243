/*
 * The vocabulary that the decoders share, so that each is written once for text and JSON. Commas
 * come by themselves. A word is bare in text and a string in JSON.
 */
#pragma once

#include "base/cursor.h"
#include "syscalls/decode.h"
#include "syscalls/type.h"

struct printer {
	struct buffer *out;
	bool is_json;
	quote_function *quote; /* for JSON */
	u32 word_size;
	bool needs_comma;
	bool has_cut; /* a string */
};

/* Each value follows a key, or in an array an item. SUFFIX extends the key. */
void print_key(struct printer *printer, const char *key);
void print_key_with(struct printer *printer, const char *key, const char *suffix);
void print_item(struct printer *printer);
void print_open(struct printer *printer, char bracket);
void print_close(struct printer *printer, char bracket);

/* Before and after a word that the caller appends to the buffer. */
static inline void print_word_edge(struct printer *printer)
{
	if (printer->is_json)
		buffer_add_char(printer->out, '"');
}

void print_word(struct printer *printer, const char *word);
void print_hex(struct printer *printer, u64 value);
void print_address(struct printer *printer, u64 address);
void print_string(struct printer *printer, const void *text, size_t size, bool is_cut);
/* The item that stands for the rest of an array. */
void print_more(struct printer *printer);
/* Prints what stands for PIECE if it has no data, and says whether it did. */
bool print_if_missing(struct printer *printer, struct call_piece piece, u64 address);

/* A value of any of the shapes that are numbers. */
void print_number(struct printer *printer, const struct syscall_type *type, u64 value);
void add_signal_name(struct buffer *out, u32 signal);
void add_wait_status(struct buffer *out, u32 status);

/* A key with its number. */
void print_signed_member(struct printer *printer, const char *key, s64 value);
void print_member(struct printer *printer, const char *key, const struct syscall_type *type,
		  u64 value);

/* A number of 1, 2, 4 or 8 bytes; 0 if they are not there. */
static inline u64 cursor_read_number(struct cursor *cursor, size_t size)
{
	u64 value = 0;

	cursor_copy(cursor, &value, size);
	return value;
}
