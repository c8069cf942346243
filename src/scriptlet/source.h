/* A scriptlet's text, however an editor saved it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SOURCE_MAX (64 * MIB) /* of any one file: a whole vmlinux.h is a tenth of that */

/* Appends the file to TEXT without a byte-order mark, and with UTF-16 turned into UTF-8. */
struct error *source_read(const char *path, struct buffer *text);
