/* A format as text: what tracefs has in events/SYSTEM/EVENT/format, and perf.data a copy of. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "event/format.h"

#define FORMAT_MAX_FIELDS 1024
#define FORMAT_MAX_SIZE 65535

/* TEXT may be untrusted. The common_ fields are left out. ID may be NULL. */
struct error *format_parse(const char *text, struct format **format, u32 *id);

/*
 * Appends the text for an event of that NAME and ID. It keeps the kernel's `print fmt` where
 * perf 6.1 can follow it, and otherwise has one that shows each field by name.
 */
void format_write(struct buffer *out, const struct format *format, const char *name, u32 id);
