/*
 * The unwinding rules of one object: from Go's table or .eh_frame, else from .debug_frame, else by
 * the code or the frame pointer. Each is worked out once. No descriptor stays open, as that would
 * pin a mount.
 */
#pragma once

#include "symbols/object.h"
#include "symbols/unwind/cfi.h"

struct unwind_table;

struct unwind_table *unwind_table_new(const struct objects *objects, const struct object *object,
				      struct interner *rules);
void unwind_table_free(struct unwind_table *table);
/* About how many bytes it holds. TABLE may be NULL. */
size_t unwind_table_memory(const struct unwind_table *table);

/* The rule for STATE, whose pc is at OFFSET in the object. There always is one. */
const struct rule *unwind_table_rule(struct unwind_table *table, const struct unwind_state *state,
				     u64 offset);
