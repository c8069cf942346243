/*
 * A hash table from 64-bit keys to non-NULL pointers, which it does not own. Zeroed, it is empty.
 */
#pragma once

#include "base/types.h"

struct table_entry {
	u64 key;
	void *value;
};

struct table {
	struct table_entry *entries;
	size_t capacity; /* a power of two */
	size_t count;
};

void table_deinit(struct table *table);

void *table_get(const struct table *table, u64 key);
/* These two return the value that was there, or NULL. */
void *table_put(struct table *table, u64 key, void *value);
void *table_remove(struct table *table, u64 key);

/* ENTRY points to each entry, in no order. The table must not change meanwhile. */
#define table_each(entry, table)                                         \
	for (struct table_entry *entry = table_next(table, NULL); entry; \
	     entry = table_next(table, entry))

struct table_entry *table_next(const struct table *table, const struct table_entry *previous);
