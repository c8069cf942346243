/* The system calls that a run selects, and how much of each it captures. */
#pragma once

#include "codegen/syscall.h"
#include "plan/plan.h"
#include "syscalls/pattern.h"

#define STRING_LIMIT_DEFAULT 32

/* The options as they were typed. */
struct syscall_request {
	u64 duration; /* only calls that take at least this long */
	bool only_successes;
	bool only_failures;
	string_vector paths;
	u64 string_limit;
	bool descriptor_paths;
	bool only_summary; /* weir trace prints no calls, so the kernel may sum them */
};

/* REQUEST's options for system calls, which are made on first use. */
struct syscall_request *request_syscalls(struct request *request);
struct error *syscall_request_check(const struct syscall_request *options);

struct syscall_plan {
	struct syscall_request options; /* borrows what it points to */
	struct terms terms;		/* of all the calls; it owns nothing */
	struct syscall_set set;
	VECTOR(const char *) named; /* the calls that were asked for one by one */
	string_vector paths;	    /* of -P, in each spelling */
	bool sums_in_kernel;

	/* A call's filter, counted from 1; 0 if it has none. */
	u16 filter_of[ABI_COUNT][RULES_PER_ABI];
	syscall_filter_vector filters;
	probe_vector filtered; /* what the conditions were parsed for */

	/* Used only while it is being made. */
	struct syscall_pattern latest;
	bool has_items;
	char *filter_texts[ABI_COUNT][RULES_PER_ABI];
};
