/* HotSpot's compressed tables of lines and of inlining. Any bytes may be given. */
#pragma once

#include "base/types.h"

#define SCOPE_DEPTH_MAX 64

/* One method of those that are active at a place in compiled code. */
struct hotspot_scope {
	u32 method; /* an index into the code's metadata, from 1 */
	s32 bci;    /* the offset in its bytecode; negative at its entry */
};

/* Innermost first. Returns how many, or 0 if they are damaged or more than SCOPE_DEPTH_MAX. */
size_t hotspot_scopes(u32 version, struct bytes scopes, u32 offset,
		      struct hotspot_scope found[static SCOPE_DEPTH_MAX]);

/* The line of the bytecode at BCI, or 0. */
u32 hotspot_line(u32 version, struct bytes lines, u32 bci);
