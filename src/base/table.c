#include "base/table.h"

#include "base/memory.h"

void table_deinit(struct table *table)
{
	free(table->entries);
	*table = (struct table){};
}

static size_t home_of(const struct table *table, u64 key)
{
	return (key * 0x9e3779b97f4a7c15ULL) >> (64 - __builtin_ctzll(table->capacity));
}

/* The entry of KEY, or the free one where it belongs. */
static struct table_entry *find(const struct table *table, u64 key)
{
	size_t at = home_of(table, key);

	while (table->entries[at].value && table->entries[at].key != key)
		at = (at + 1) & (table->capacity - 1);
	return &table->entries[at];
}

static void grow(struct table *table)
{
	struct table old = *table;

	table->capacity = old.capacity ? 2 * old.capacity : 16;
	table->entries = xcalloc(table->capacity, sizeof(*table->entries));
	table_each(entry, &old)
		*find(table, entry->key) = *entry;
	table_deinit(&old);
}

void *table_get(const struct table *table, u64 key)
{
	return table->count ? find(table, key)->value : NULL;
}

void *table_put(struct table *table, u64 key, void *value)
{
	if (2 * table->count >= table->capacity)
		grow(table);

	struct table_entry *entry = find(table, key);
	void *old = entry->value;

	*entry = (struct table_entry){key, value};
	table->count += !old;
	return old;
}

void *table_remove(struct table *table, u64 key)
{
	void *old = table_get(table, key);

	if (!old)
		return NULL;

	/* Entries that probed past the hole move back into it, so no tombstone is needed. */
	size_t mask = table->capacity - 1, hole = find(table, key) - table->entries;

	for (size_t at = (hole + 1) & mask; table->entries[at].value; at = (at + 1) & mask) {
		if (((at - home_of(table, table->entries[at].key)) & mask) >=
		    ((at - hole) & mask)) {
			table->entries[hole] = table->entries[at];
			hole = at;
		}
	}
	table->entries[hole].value = NULL;
	table->count--;
	return old;
}

struct table_entry *table_next(const struct table *table, const struct table_entry *previous)
{
	for (size_t at = previous ? previous - table->entries + 1 : 0; at < table->capacity; at++)
		if (table->entries[at].value)
			return &table->entries[at];
	return NULL;
}
