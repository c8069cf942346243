/* Adding to a histogram area. */
#pragma once

#include "codegen/emit.h"

/* Adds the value in SLOT_ARGUMENT. */
void emit_histogram_add(struct program *p, const struct area *area);
/* Adds R1 to the struct histogram_counts that R0 points to. */
void emit_histogram_count(struct program *p);
