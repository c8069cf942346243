/*
 * The code that frames of one isolate run, by address and time.
 *
 * Closures are moved by every minor collection, so by the time a stack is read its pointers to them
 * mean little. Bytecode and machine code are moved or freed only by a full collection, and so they
 * name the frames. A closure only suggests which function a bytecode belongs to.
 */
#pragma once

#include "languages/javascript/heap.h"
#include "languages/lifetime.h"
#include "symbols/unwind/guide.h"

#define V8_CODE_MEMORY (32 * MIB) /* beyond it, all is forgotten and read again */

enum v8_code_kind {
	V8_NATIVE,
	V8_BUILTIN,	/* the interpreter is one */
	V8_NO_FUNCTION, /* such as that of a regular expression */
	V8_BYTECODE,
	V8_BASELINE,
	V8_OPTIMISED,
};

struct v8_inlining {
	u64 word;
	s32 parent; /* as v8_position_inlining() */
};

struct v8_code {
	struct v8_code *earlier; /* that was asked for in the same page */
	enum v8_code_kind kind;
	struct v8_span span;
	struct lifetime lifetime;
	u64 confirmed_in; /* the `since` of the last era in which a frame was seen to run it */

	u64 shared, word; /* of its function, unless it is baseline code */
	u64 bytecode;	  /* that baseline code was made from */

	/* Of optimised code. */
	struct buffer instructions, positions;
	VECTOR(struct v8_inlining) inlinings;
};

/*
 * Slots of a frame that may lead to its function. Which one has the feedback depends on the tier.
 */
struct v8_hints {
	u64 closure;
	u64 feedback[2];
};

struct v8_isolate {
	u64 address;
	struct v8_heap heap;
	struct era era;
	struct v8_span builtins[2]; /* in the file, and their copy near the generated code */
	u64 instructions_map;	    /* 0 until it has been seen */
	struct table pages;
};

struct v8_isolate *v8_isolate_new(const struct vm *vm, const struct v8_layout *layout, u64 address);
void v8_isolate_free(struct v8_isolate *isolate);
/* Comes before the questions about a sample. It may free any code. */
void v8_isolate_prepare(struct v8_isolate *isolate, u64 time);

/* What was at PC, and at BYTECODE, at TIME. NULL if that cannot be known. */
const struct v8_code *v8_machine_code(struct v8_isolate *isolate, u64 pc, u64 time);
const struct v8_code *v8_bytecode(struct v8_isolate *isolate, u64 bytecode,
				  const struct v8_hints *hints, u64 time);

/* Adds the functions that were inlined at PC, innermost first. */
void v8_code_add_inlined(const struct v8_code *code, u64 pc, struct stack_walk *walk, u64 sp);
