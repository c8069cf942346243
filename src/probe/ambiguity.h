/* Private to probe/: saying so where a name is not exactly one function of the source. */
#pragma once

#include "probe/resolver.h"

/* The name of another function that the compiler or the linker gave SYMBOL's code, or NULL. */
const char *symbol_folded_with(const struct symbol_table *table, const struct symbol *symbol);

/* Warns if SYMBOL, which is probed as SPELLING, is a compiler's copy or shares its code. */
void warn_of_ambiguous_code(struct resolver *resolver, const char *spelling,
			    const struct symbol_table *table, const struct symbol *symbol);

/* As resolver_warn(), but a glob may have hundreds of these, so only the first few are shown. */
void warn_of_ambiguity(struct resolver *resolver, const char *format, ...) PRINTF_LIKE(2);
