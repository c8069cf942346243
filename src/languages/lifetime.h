/*
 * A runtime's memory is read some time after the sample that points into it, and may have been
 * freed and used again meanwhile. So a copy of it carries the times for which it is known to be
 * right. That reaches forwards to the last reading that found it unchanged, and backwards to the
 * start of the era: the stretch in which a counter, such as that of collections, has stood still.
 */
#pragma once

#include "languages/language.h"

struct era {
	u64 address; /* of a 32-bit counter */
	u32 count;
	u64 since;    /* when the count was first seen; 0 for the first one */
	u64 polled;   /* when it was last seen */
	bool is_last; /* the process has gone */
};

/* Looks at the counter, unless that was done since TIME. */
void era_poll(struct era *era, const struct vm *vm, u64 time);

struct lifetime {
	u64 from, until;
	u64 read_at;
	bool is_over;
};

/* The lifetime of what has just been read. */
struct lifetime lifetime_begin(struct era *era, const struct vm *vm);

/* Whether the memory must be read again to speak for TIME. The result is for lifetime_renew(). */
bool lifetime_needs_reading(struct lifetime *lifetime, const struct era *era, u64 time);
void lifetime_renew(struct lifetime *lifetime, struct era *era, const struct vm *vm,
		    bool is_unchanged);

static inline bool lifetime_covers(const struct lifetime *lifetime, u64 time)
{
	return lifetime->from <= time && time <= lifetime->until;
}
