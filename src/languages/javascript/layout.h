/* Where the V8 of one Node has the things that weir reads. Offsets are in bytes. */
#pragma once

#include "languages/language.h"

/* What differs between versions. */
struct v8_offsets {
	u16 major, minor; /* of V8 */
	u16 node;
	u16 function_shared;
	u16 shared_name, shared_script;
	u16 scope_start, scope_locals; /* without the first, the position follows the names */
	u16 instructions;	       /* in the object that holds them */
	u16 instructions_code;	       /* from that to the Code; 0 if it is the Code */
	u16 code_data, code_positions, code_flags, code_size;
	u16 data_literals, data_shared, data_inlinings; /* in optimised code's data */
};

/* The numbers of instance types, and of a kind of code. */
struct v8_types {
	u32 bytecode, code, instructions, scope, script, shared;
	u32 baseline_kind; /* the kinds above it are optimised */
};

struct v8_span {
	u64 start, size;
};

struct v8_layout {
	struct v8_offsets at;
	struct v8_types types;
	u32 collection_clock;  /* in an isolate: the time spent in full collections */
	u32 builtins;	       /* in an isolate: their address, then their size in 32 bits */
	u64 original_builtins; /* has the address of those in the file, which may be others */
	struct v8_span text;   /* the file's own code */
	VECTOR(struct v8_span) collector; /* the functions that all collecting passes through */
};

bool v8_is_in(const struct elf_file *file);
/* LAYOUT starts zeroed, and is to be released in any case. */
struct error *v8_layout_init(struct v8_layout *layout, const struct vm_image *image);
void v8_layout_deinit(struct v8_layout *layout);

static inline bool v8_span_has(struct v8_span span, u64 address)
{
	return address - span.start < span.size;
}
