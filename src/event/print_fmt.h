/* The `print fmt` of a format's text: the C-like expression by which stock perf prints a sample. */
#pragma once

#include "base/buffer.h"
#include "event/format.h"

/*
 * The kernel's if perf 6.1 can follow it; otherwise one that shows each field by name. That shows
 * untyped data as text, or in hex where the sample's common_flags are not 0.
 */
void print_fmt_write(struct buffer *out, const struct format *format);

/* Gives FORMAT the print fmt START, which shows its first COUNT fields, and adds the others. */
void print_fmt_extend(struct format *format, const char *start, size_t count);

/* Appends NAME with '_' for whatever perf does not take as part of a name. */
void print_fmt_add_name(struct buffer *out, const char *name);
