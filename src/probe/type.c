#include "probe/type.h"

#include "base/text.h"

/* Hostile DWARF can make a struct its own anonymous member. */
#define ANONYMOUS_MEMBERS_MAX 4096

const struct type type_void = {TYPE_VOID, "void"};
const struct type type_char = {TYPE_INTEGER, "char", 1, (char)-1 < 0};
const struct type type_bool = {TYPE_BOOL, "bool", 1};
const struct type type_address = {TYPE_POINTER, "void *", 8, .target = &type_void};

static const struct type integers[2][4] = {
	{
		{TYPE_INTEGER, "unsigned char", 1},
		{TYPE_INTEGER, "unsigned short", 2},
		{TYPE_INTEGER, "unsigned int", 4},
		{TYPE_INTEGER, "unsigned long", 8},
	},
	{
		{TYPE_INTEGER, "signed char", 1, true},
		{TYPE_INTEGER, "short", 2, true},
		{TYPE_INTEGER, "int", 4, true},
		{TYPE_INTEGER, "long", 8, true},
	},
};

const struct type *type_integer(u32 size, bool is_signed)
{
	return &integers[is_signed][__builtin_ctz(size)];
}

const struct type *type_pointer(struct pool *pool, const struct type *target)
{
	return pool_keep(pool, NEW(struct type, TYPE_POINTER, type_declare(pool, target, "*"),
				   sizeof(u64), .target = target));
}

const struct type *type_array(struct pool *pool, const struct type *element, u32 count)
{
	const char *name = count ? pool_printf(pool, "%s[%u]", element->name, count)
				 : pool_printf(pool, "%s[]", element->name);

	return pool_keep(
		pool, NEW(struct type, TYPE_ARRAY, name, count * element->size, .target = element));
}

const struct type *type_renamed(struct pool *pool, const struct type *type, const char *name)
{
	struct type *copy = pool_keep(pool, xmemdup(type, sizeof(*type)));

	copy->name = name;
	return copy;
}

/* Any run of C's words for integers, in any order. */
static const struct type *spelled_integer(const char *name)
{
	AUTO_FREE char *words = xstrdup(name);
	bool is_signed = true;
	u32 size = 4;

	for (char *rest = words, *word; (word = strsep(&rest, " "));) {
		if (text_is(word, "unsigned"))
			is_signed = false;
		else if (text_is(word, "char"))
			size = 1;
		else if (text_is(word, "short"))
			size = 2;
		else if (text_is(word, "long"))
			size = 8;
		else if (!text_is(word, "int") && !text_is(word, "signed"))
			return NULL;
	}
	return type_integer(size, is_signed);
}

const struct type *type_builtin(const char *name)
{
	static const char *const sized[2][4][3] = {
		{{"u8", "uint8_t"},
		 {"u16", "uint16_t"},
		 {"u32", "uint32_t"},
		 {"u64", "uint64_t", "size_t"}},
		{{"s8", "int8_t"},
		 {"s16", "int16_t"},
		 {"s32", "int32_t"},
		 {"s64", "int64_t", "ssize_t"}},
	};

	if (text_is(name, "void"))
		return &type_void;
	if (text_is(name, "char"))
		return &type_char;
	if (text_is(name, "bool") || text_is(name, "_Bool"))
		return &type_bool;
	for (size_t sign = 0; sign < 2; sign++)
		for (size_t width = 0; width < 4; width++)
			for (size_t i = 0; i < 3 && sized[sign][width][i]; i++)
				if (text_is(name, sized[sign][width][i]))
					return &integers[sign][width];
	return spelled_integer(name);
}

bool type_is_number(const struct type *type)
{
	bool is_scalar = type->kind == TYPE_INTEGER || type->kind == TYPE_BOOL ||
			 type->kind == TYPE_ENUM || type->kind == TYPE_POINTER;

	return is_scalar && type->size <= sizeof(u64) && __builtin_popcount(type->size) == 1;
}

bool type_is_text(const struct type *type)
{
	return type->target && type->target->kind == TYPE_INTEGER && type->target->size == 1;
}

void type_members(struct pool *pool, const struct type *type, member_vector *members)
{
	SCOPED(vector_deinit) member_vector pending = {};

	vector_push(&pending, {.type = type});
	for (size_t i = 0; i < MIN(pending.count, ANONYMOUS_MEMBERS_MAX); i++) {
		SCOPED(vector_deinit) member_vector own = {};
		struct member outer = pending.items[i];

		if (outer.type->list_members)
			outer.type->list_members(pool, outer.type, &own);
		vector_each(member, &own) {
			member_vector *list = member->name ? members : &pending;

			member->bit_offset += outer.bit_offset;
			vector_push(list, *member);
		}
	}
}

const char *type_declare(struct pool *pool, const struct type *type, const char *name)
{
	int length =
		(int)(type->kind == TYPE_ARRAY ? strcspn(type->name, "[") : strlen(type->name));
	bool ends_in_star = length && type->name[length - 1] == '*';

	return pool_printf(pool, "%.*s%s%s%s", length, type->name, ends_in_star ? "" : " ", name,
			   type->name + length);
}

void type_append_field(const struct type *type, const char *name, struct format *format)
{
	static const enum field_kind kinds[] = {
		[TYPE_INTEGER] = FIELD_INTEGER,
		[TYPE_BOOL] = FIELD_BOOL,
		[TYPE_ENUM] = FIELD_ENUM,
		[TYPE_POINTER] = FIELD_POINTER,
	};
	struct field field = {
		.name = (char *)name,
		.c_type = (char *)type->name,
		.kind = kinds[type->kind],
		.size = type->size,
		.is_signed = type->is_signed,
		.enumerators = {(struct enumerator *)type->enumerators, type->enumerator_count},
	};

	format_append(format, &field);
}
