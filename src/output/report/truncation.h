/* What a report says of stacks that were cut. */
#pragma once

#include "analysis/analysis.h"

/* Adds the share of such stacks, their commonest cause and its remedy, if there are enough. */
void caveats_add_truncation(string_vector *caveats, const struct analysis *analysis);
