#include "base/intern.h"

struct interned {
	struct interned *same_hash;
	u32 number;
	size_t size;
	_Alignas(8) u8 data[];
};

void interner_deinit(struct interner *interner)
{
	vector_each(copy, &interner->by_number)
		free(*copy);
	vector_deinit(&interner->by_number);
	table_deinit(&interner->by_hash);
}

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

u64 hash_bytes(const void *data, size_t size)
{
	const u8 *at = data;
	u64 hash = mix(1, size), word;

	for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return mix(hash, word);
}

u32 intern(struct interner *interner, const void *data, size_t size)
{
	u64 hash = hash_bytes(data, size);
	struct interned *copy = table_get(&interner->by_hash, hash);

	for (; copy; copy = copy->same_hash)
		if (copy->size == size && (!size || !memcmp(copy->data, data, size)))
			return copy->number;

	copy = xcalloc(1, sizeof(*copy) + size + 1);
	copy->number = interner->by_number.count;
	copy->size = size;
	if (size)
		memcpy(copy->data, data, size);
	copy->same_hash = table_put(&interner->by_hash, hash, copy);
	vector_push(&interner->by_number, copy);
	return copy->number;
}

struct bytes interned(const struct interner *interner, u32 number)
{
	const struct interned *copy = interner->by_number.items[number];

	return (struct bytes){copy->data, copy->size};
}

const char *intern_text(struct interner *interner, const char *text)
{
	return (const char *)interned(interner, intern(interner, text, strlen(text))).data;
}
