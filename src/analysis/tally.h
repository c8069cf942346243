/* Counts and weights summed by key, and then ranked. Zeroed, it is empty. */
#pragma once

#include "base/table.h"
#include "base/vector.h"

struct tally {
	u64 key;
	u64 count;
	u64 weight;
};

struct tallies {
	VECTOR(struct tally) all; /* in the order of their first addition, until ranked */
	struct table places;
	u64 count; /* of all keys together */
	u64 weight;
};

void tallies_deinit(struct tallies *tallies);

/* Returns the key's place in `all`. */
size_t tallies_add(struct tallies *tallies, u64 key, u64 count, u64 weight);
/* The same without adding it; past the end if it is not there. */
size_t tallies_place(const struct tallies *tallies, u64 key);
struct tally tallies_get(const struct tallies *tallies, u64 key); /* zeroes if never added */

/* The first in rank, or zeroes if there is none. */
struct tally tallies_heaviest(const struct tallies *tallies);
/* Sorts `all`, heaviest first. Nothing may be added or looked up afterwards. */
void tallies_rank(struct tallies *tallies);

/* Two numbers as one key. */
static inline u64 key_of(u32 high, u32 low)
{
	return (u64)high << 32 | low;
}

static inline u32 key_high(u64 key)
{
	return key >> 32;
}

static inline u32 key_low(u64 key)
{
	return key;
}
