/* Attempts that time out in a row, in one place, are all for whoever ends the last. */
#pragma once

#include "analysis/analysis.h"

/* Gives each such wait that holder, and marks it as retried. The timeline must be finished. */
void retries_join(struct analysis *analysis);
