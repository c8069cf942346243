/* Ranges of addresses, where a new one replaces what it overlaps. Zeroed, there are none. */
#pragma once

#include "base/types.h"

struct range {
	u64 start;
	u64 end;
	/* The rest is the caller's, and all pieces of a cut range keep it. */
	u64 value;
	union {
		struct object *object; /* in an address space */
		const char *name;      /* of generated code */
	};
};

struct ranges {
	void *tree;
};

void ranges_deinit(struct ranges *ranges);
struct ranges ranges_copy(const struct ranges *ranges);
void ranges_each(const struct ranges *ranges,
		 void (*visit)(const struct range *range, void *argument), void *argument);

/* An empty range is ignored. */
void ranges_put(struct ranges *ranges, struct range range);
/* NULL, or valid until the next change. */
const struct range *ranges_at(const struct ranges *ranges, u64 address);
