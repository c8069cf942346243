/*
 * Writes JSON into a buffer, always as valid UTF-8 that cannot drive a terminal: a byte that is no
 * part of a character becomes the four characters \xNN.
 *
 * Each function takes the KEY of its value, or NULL in an array and at the top. Commas come by
 * themselves, and the buffer may be emptied between any two calls.
 */
#pragma once

#include "base/buffer.h"

struct json {
	struct buffer *out;
	bool in_html; /* escapes '<', so that the text can stand in a <script> element */
	bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);
/* Ends the line, after which another document may begin. */
void json_end_line(struct json *json);

void json_string(struct json *json, const char *key, const char *text); /* NULL is null */
void json_text(struct json *json, const char *key, const char *text, size_t size);
void json_unsigned(struct json *json, const char *key, u64 number);
void json_signed(struct json *json, const char *key, s64 number);
void json_double(struct json *json, const char *key, double number); /* null unless finite */
void json_bool(struct json *json, const char *key, bool truth);
void json_null(struct json *json, const char *key);
void json_address(struct json *json, const char *key, u64 address); /* "0x4011d6" */

/* Begins a value that the caller appends to the returned buffer. */
struct buffer *json_value(struct json *json, const char *key);
