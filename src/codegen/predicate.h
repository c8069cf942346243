/*
 * Expressions as BPF. They use R0 to R5, SLOT_SCRATCH, and more slots, which they give back; only
 * emit_argument() needs none of those, and so may be spliced into a scriptlet.
 */
#pragma once

#include "codegen/fetch.h"
#include "expr/expression.h"

/* Jumps to REJECTED unless EXPRESSION holds for this hit. A bad expression is a usage error. */
struct error *emit_predicate(struct program *p, const struct probe *probe, const char *expression,
			     label rejected);
/* The same for one that is parsed. */
void emit_condition(struct program *p, const struct expression *condition, label rejected);

/* R0 = the number. A read that fails jumps to FAULT, unless that is NO_FAULT. */
void emit_number(struct program *p, const struct expression *number, label fault);

/*
 * Fills the SIZE bytes at OFFSET from the pointer in slot TO with a string and NULs. A string that
 * does not fit ends in "...". SIZE is at least 4.
 */
void emit_string(struct program *p, const struct expression *string, enum slot to, s32 offset,
		 u32 size);

/* R0 = a classic section's argument, zero-extended, or a USDT marker's. */
void emit_argument(struct program *p, const struct probe *probe, u32 index, label fault);
