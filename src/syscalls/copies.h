/* From a call's signature to the copies that the kernel must make for the decoders. */
#pragma once

#include "abi/syscall.h"
#include "syscalls/table.h"

struct copy_options {
	u32 string_limit;
	bool descriptor_paths;
};

/* How many strings of an argv are copied. */
static inline u32 argv_limit(const struct copy_options *options)
{
	return MIN(MAX(options->string_limit, ITEMS_MAX), 256);
}

/* Fills in RULE's steps, list and descriptors, and returns the most bytes that they can yield. */
u64 copies_plan(const struct syscall *call, u32 word_size, const struct copy_options *options,
		struct syscall_rule *rule);
