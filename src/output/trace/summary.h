/* The table of `weir trace --summary`: from calls as they pass, or from the kernel's sums. */
#pragma once

#include "output/json.h"
#include "syscalls/pairs.h"

/* Zeroed, it is empty. */
struct trace_summary {
	struct call_pairs pairs; /* only for its choice */
	struct table rows;	 /* by the hash of their names */
};

void trace_summary_deinit(struct trace_summary *summary);

void trace_summary_add_exit(struct trace_summary *summary, const struct event *event);
void trace_summary_add_sums(struct trace_summary *summary, const struct recording *recording);

/* The most time first: as a table with totals, or as a line of JSON for each call. */
void trace_summary_print(const struct trace_summary *summary, struct buffer *out, bool is_json);
