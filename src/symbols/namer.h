/* Works out the frames at one address, from scratch. The symbolizer remembers the answers. */
#pragma once

#include "base/intern.h"
#include "symbols/kernel_names.h"
#include "symbols/source.h"
#include "symbols/symbolizer.h"

/* An address in the terms that decide its name, which processes may have in common. */
struct location {
	u64 address;
	u64 to_offset;	       /* added to the address, gives the offset in the object */
	struct object *object; /* or NULL */
	u32 jit_pid;	       /* outside any file: whose code it is */
	u32 jit_ancestor;      /* whose it may have been before a fork */
	u16 is_return;	       /* the instruction before it is what counts */
	u16 in_kernel;
	u32 zero; /* in place of padding, as locations are compared by their bytes */
};

/* Zeroed but for the first two members and `kernel.recording`, it is ready. */
struct namer {
	struct objects *objects;
	struct symbolizer_options options;
	struct kernel_names kernel;
	struct interner texts;
	struct table jit_maps; /* by pid */
	u32 warnings;
};

void namer_deinit(struct namer *namer);

/* Fills FRAMES, innermost first, and returns how many: at least the real function's. */
size_t namer_frames(struct namer *namer, const struct location *location,
		    struct frame frames[static INLINE_DEPTH_MAX]);
