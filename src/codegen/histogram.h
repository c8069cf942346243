/* Adding to a histogram area. */
#pragma once

#include "codegen/emit.h"

/* TO = histogram_bucket(VALUE). Clobbers only R3 and R4, which TO is not. */
void emit_histogram_bucket(struct program *p, enum reg to, enum reg value);
/* Adds the value in SLOT_ARGUMENT. */
void emit_histogram_add(struct program *p, const struct area *area);
/* Adds VALUE to the struct histogram_counts that COUNTS points to. VALUE is not R0. */
void emit_histogram_count(struct program *p, enum reg counts, enum reg value);
