/* CPython's tables of lines, from bytes that may be anything. */
#pragma once

#include "base/types.h"

/* The line of the instruction at POSITION bytes of a code object of version 3.MINOR, or 0. */
u32 python_decode_line(struct bytes table, u32 minor, u32 first_line, s32 position);
