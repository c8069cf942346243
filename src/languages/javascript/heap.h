/* Objects on the heap of one V8 isolate, as they are now. A reference is an address plus 1. */
#pragma once

#include "languages/javascript/layout.h"

/* A function that starts beyond so many characters or lines of its script has no line. */
#define V8_SOURCE_MAX (32 * MIB)
#define V8_LINES_MAX MIB

struct v8_heap {
	const struct vm *vm;
	const struct v8_layout *layout;
	struct table scripts; /* where their lines end, by id */
	size_t memory;	      /* that all that is kept of this heap takes */
};

/* Forgets the scripts. The heap can be used again. */
void v8_heap_clear(struct v8_heap *heap);

static inline bool v8_is_reference(u64 word)
{
	return (word & 7) == 1;
}

static inline bool v8_is_integer(u64 word)
{
	return !(u32)word;
}

/* The word at OFFSET of OBJECT, or 0. */
u64 v8_field(const struct v8_heap *heap, u64 object, u64 offset);
/* The instance type that MAP gives its objects. */
u32 v8_type_in(const struct v8_heap *heap, u64 map);
bool v8_has_type(const struct v8_heap *heap, u64 object, u32 type);

/* These take a SharedFunctionInfo, which all closures of one function have in common. */
u64 v8_function_bytecode(const struct v8_heap *heap, u64 shared);
/* Its typed frame, with the line on which it starts; or 0. */
u64 v8_function_word(struct v8_heap *heap, u64 shared, bool is_inlined);
