/* Adding to a histogram area. */
#pragma once

#include "codegen/emit.h"

/* R2 = histogram_bucket(R1). Clobbers R3 and R4. */
void emit_histogram_bucket(struct program *p);
/* Adds the value in SLOT_ARGUMENT. */
void emit_histogram_add(struct program *p, const struct area *area);
/* Adds R1 to the struct histogram_counts that R0 points to. */
void emit_histogram_count(struct program *p);
