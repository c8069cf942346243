/* The system calls that a run selects, and how much of each it captures. */
#pragma once

#include "plan/plan.h"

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
