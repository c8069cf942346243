/* Names for tasks and addresses, as of the event in hand. A recording has one symbolizer. */
#pragma once

#include "event/sink.h"

/* One function of a stack. Frames and their strings last as long as the symbolizer. */
struct frame {
	u64 address;
	const char *symbol;   /* demangled; NULL if unknown. Equal names are equal pointers. */
	u64 offset;	      /* of the address in the symbol */
	u64 function_start;   /* without a symbol: where its function begins in the file, or 0 */
	const char *object;   /* the file's path, or "[kernel.kallsyms]" and the like; or NULL */
	const char *source;   /* with `source_lines`: the file and line, where known */
	const char *language; /* NULL for native code; else its file and line come unasked */
	const char *file;
	u32 line;
	enum code_owner owner; /* where the language can tell */
	bool is_typed;	       /* it has no address, and its object is its file */
	bool is_inlined;       /* into the next frame, which has the same address */
	bool in_kernel;
};

/* Innermost first. */
struct stack {
	const struct frame *const *frames;
	size_t count;
};

struct symbolizer_options {
	bool inlined_frames;	   /* from DWARF, which is slow to read */
	bool no_inlined_go_frames; /* they cost nothing, so they come unasked */
	bool source_lines;
	/* Frames, though not their strings, last only until the next stack. It bounds memory. */
	bool fleeting_frames;
};

struct symbolizer;

struct symbolizer *symbolizer_new(const struct recording *recording,
				  const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_AUTO(struct symbolizer *, symbolizer_free)

/* The thread's name now, or NULL. It lasts as long as the symbolizer. */
const char *symbolizer_comm(struct symbolizer *symbolizer, u32 pid, u32 tid);

/* A sample's call chain, or without one its ip alone. The array is valid until the next call. */
struct stack symbolizer_stack(struct symbolizer *symbolizer, const struct event *event);
/* One address of process PID or of the kernel, without inlined frames. */
const struct frame *symbolizer_address(struct symbolizer *symbolizer, u32 pid, u64 address);
