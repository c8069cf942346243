/* Numbers distinct byte strings 0, 1, 2... and keeps one copy of each. Zeroed, it is empty. */
#pragma once

#include "base/table.h"
#include "base/vector.h"

struct interner {
	struct table by_hash;
	VECTOR(struct interned *) by_number;
};

void interner_deinit(struct interner *interner);

u32 intern(struct interner *interner, const void *data, size_t size);
/* The copy: 8-byte aligned, followed by a NUL, and in place until the interner ends. */
struct bytes interned(const struct interner *interner, u32 number);
/* The copy of TEXT, so that equal strings are equal pointers. */
const char *intern_text(struct interner *interner, const char *text);

u64 hash_bytes(const void *data, size_t size);

/* Whether DATA can be interned without going beyond LIMIT strings, a clash of hashes aside. */
static inline bool interner_has_room(const struct interner *interner, const void *data, size_t size,
				     size_t limit)
{
	return interner->by_number.count < limit ||
	       table_get(&interner->by_hash, hash_bytes(data, size));
}
