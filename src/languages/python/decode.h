/* CPython's strings and tables of lines, from bytes that may be anything. */
#pragma once

#include "base/buffer.h"

/* Appends as UTF-8 the characters of a str, each of CHARACTER_SIZE bytes. It ends at a NUL. */
void python_decode_text(struct buffer *out, struct bytes characters, u32 character_size);

/* The line of the instruction at POSITION bytes of a code object of version 3.MINOR, or 0. */
u32 python_decode_line(struct bytes table, u32 minor, u32 first_line, s32 position);
