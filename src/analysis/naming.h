/* What to call a set of spans: by the requests that they served, and by a function. */
#pragma once

#include "analysis/spans.h"
#include "analysis/tally.h"

/* By label and ranked, the time in which their threads served kept requests, out of *TOTAL. */
struct tallies labels_served(const span_vector *spans, bool only_queued, u64 *total);
/* The label that has over half of that time, or NULL. */
const char *label_mostly_served(const span_vector *spans);

/* The innermost function of STACK that three quarters of STACKS pass through. */
u32 function_behind_stacks(const struct lexicon *lexicon, const struct tallies *stacks, u32 stack);
/*
 * FUNCTION, or a caller in STACK that its program's author would know better: the one that is named
 * after the requests which SPANS were serving, and not one that is marked as internal.
 */
u32 function_to_name(const struct analysis *analysis, const span_vector *spans, u32 stack,
		     u32 function);
