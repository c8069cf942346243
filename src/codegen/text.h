/* Private to expressions: comparing strings. Each jumps to UNLIKE unless they agree. */
#pragma once

#include "codegen/predicate.h"

void emit_strings_equal(struct program *p, const struct expression *left,
			const struct expression *right, label unlike);
void emit_string_matches(struct program *p, const struct expression *string,
			 const struct glob *glob, label unlike);

/* Where the number ADDRESS points. */
static inline enum memory memory_of(const struct expression *address)
{
	if (address->in_context)
		return MEMORY_KERNEL;
	return address->probe->is_user ? MEMORY_USER : MEMORY_EITHER;
}
