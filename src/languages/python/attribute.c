#include "languages/python/attribute.h"

#include "base/text.h"
#include "languages/characters.h"

#define ATTRIBUTES_MAX 64
#define CHARACTERS_MAX 128

/* Byte offsets that all versions share. */
#define OBJECT_TYPE 8
#define STRING_HEADER 16
#define TYPE_BASIC_SIZE 32
#define TYPE_FLAGS 168
#define TYPE_DICT_OFFSET 288
#define DICT_KEYS 32
#define DICT_VALUES 40
#define MANAGED_DICT (-24)
#define MANAGED_VALUES (-32) /* in 3.11 */

#define HAS_INLINE_VALUES (1 << 2)
#define HAS_MANAGED_DICT (1 << 4)
#define IS_STRING (1 << 28)

struct reader {
	const struct vm *vm;
	const struct python_layout *layout;
};

/* Where an instance has its attributes. Without `values`, each lies beside its key. */
struct attributes {
	u64 keys;
	u64 values;
};

struct entries {
	u64 first_key;
	u64 stride;
	u64 count;
};

static u64 word_at(const struct reader *reader, u64 address)
{
	return vm_value(reader->vm, address, u64);
}

static void read_string(const struct reader *reader, u64 string, struct buffer *out)
{
	struct {
		u64 length, hash;
		u32 interned : 2, character_size : 3, is_compact : 1, is_ascii : 1;
	} header;
	u32 characters[CHARACTERS_MAX];

	vm_read(reader->vm, string + STRING_HEADER, &header, sizeof(header));

	u64 data = header.is_ascii ? reader->layout->ascii_data : reader->layout->compact_data;
	size_t size = MIN(header.length, CHARACTERS_MAX) * MIN(header.character_size, 4U);

	if (header.is_compact && vm_read(reader->vm, string + data, characters, size))
		characters_to_utf8(out, (struct bytes){(u8 *)characters, size},
				   header.character_size);
}

/*
 * From 3.13 four bytes of counts and flags come first, the last of which says if they are in use.
 */
static u64 first_value(const struct reader *reader, u64 values)
{
	return values && reader->layout->minor >= 13 ? values + sizeof(u64) : values;
}

static struct attributes attributes_in_dict(const struct reader *reader, u64 dict)
{
	return (struct attributes){word_at(reader, dict + DICT_KEYS),
				   first_value(reader, word_at(reader, dict + DICT_VALUES))};
}

/* From 3.11 an instance has no dict until one is asked for, only values for its class's keys. */
static struct attributes attributes_of(const struct reader *reader, u64 object)
{
	u32 minor = reader->layout->minor;
	u64 type = word_at(reader, object + OBJECT_TYPE),
	    flags = word_at(reader, type + TYPE_FLAGS);
	u64 class_keys = word_at(reader, type + reader->layout->type_keys);

	if (minor == 10 || !(flags & HAS_MANAGED_DICT))
		return attributes_in_dict(
			reader, word_at(reader, object + word_at(reader, type + TYPE_DICT_OFFSET)));

	u64 dict = word_at(reader, object + MANAGED_DICT), values = 0;

	if (minor == 11) {
		values = word_at(reader, object + MANAGED_VALUES);
	} else if (minor == 12) {
		values = dict & 1 ? dict + 1 : 0;
	} else if (flags & HAS_INLINE_VALUES) {
		u64 inlined = object + word_at(reader, type + TYPE_BASIC_SIZE);

		values = vm_value(reader->vm, inlined + 3, u8) ? first_value(reader, inlined) : 0;
	}
	return values ? (struct attributes){class_keys, values} : attributes_in_dict(reader, dict);
}

/* The entries follow a table of indices. Each may start with a hash, then has a key and a value. */
static struct entries entries_of(const struct reader *reader, u64 keys)
{
	if (reader->layout->minor == 10) {
		struct {
			u64 references, slots, lookup, usable, count;
		} header;

		vm_read(reader->vm, keys, &header, sizeof(header));

		u64 indices = header.slots * (header.slots <= 0xff ? 1 : 2);

		return (struct entries){keys + sizeof(header) + indices + sizeof(u64),
					3 * sizeof(u64), header.count};
	}

	struct {
		u64 references;
		u8 log2_slots, log2_indices_size, has_only_strings;
		u64 usable, count;
	} header;

	vm_read(reader->vm, keys, &header, sizeof(header));

	u64 hash_size = header.has_only_strings ? 0 : sizeof(u64);
	u64 indices = 1ULL << header.log2_indices_size % 64;

	return (struct entries){keys + sizeof(header) + indices + hash_size,
				2 * sizeof(u64) + hash_size, header.count};
}

static u64 find_attribute(const struct reader *reader, u64 object, const char *name)
{
	struct attributes attributes = attributes_of(reader, object);
	struct entries entries = entries_of(reader, attributes.keys);
	SCOPED(buffer_deinit) struct buffer key = {};

	for (u64 i = 0; i < MIN(entries.count, ATTRIBUTES_MAX); i++) {
		u64 entry = entries.first_key + i * entries.stride;

		key.size = 0;
		read_string(reader, word_at(reader, entry), &key);
		if (text_is(buffer_text(&key), name))
			return word_at(reader, attributes.values
						       ? attributes.values + i * sizeof(u64)
						       : entry + sizeof(u64));
	}
	return 0;
}

void python_read_attribute(const struct vm *vm, const struct python_layout *layout, u64 object,
			   const char *name, struct buffer *out)
{
	struct reader reader = {vm, layout};
	u64 value = find_attribute(&reader, object, name);

	if (word_at(&reader, word_at(&reader, value + OBJECT_TYPE) + TYPE_FLAGS) & IS_STRING)
		read_string(&reader, value, out);
}
