#include "scriptlet/settings.h"

#include "base/text.h"
#include "base/units.h"
#include "scriptlet/inference.h"

#include <bpf/btf.h>

#define NESTING_MAX 32

static struct error *parse_magnitude(const char *text, u64 *number)
{
	struct error *(*const parsers[])(const char *, u64 *) = {parse_number, parse_size,
								 parse_duration};

	for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
		AUTO(error_free) struct error *error = parsers[i](text, number);

		if (!error)
			return NULL;
	}
	return error_usage("'%s' is not a number, a size or a duration", text);
}

static struct error *parse_within(const char *text, u64 most_negative, u64 most_positive,
				  u64 *number)
{
	bool is_negative = *text == '-';

	TRY(parse_magnitude(text + is_negative, number));
	if (*number > (is_negative ? most_negative : most_positive))
		return error_usage("%s is not within %s%llu to %llu", text,
				   most_negative ? "-" : "", most_negative, most_positive);
	*number = is_negative ? -*number : *number;
	return NULL;
}

static u64 largest_unsigned(u32 size)
{
	return ~0ULL >> (64 - 8 * size);
}

struct error *parse_integer(const char *text, u32 size, u64 *number)
{
	return parse_within(text, largest_unsigned(size) / 2 + 1, largest_unsigned(size), number);
}

static bool find_enumerator(const struct btf *btf, const struct btf_type *type, const char *name,
			    u64 *number)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		bool is_wide = btf_is_enum64(type);
		u32 name_offset =
			is_wide ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;

		*number = is_wide ? btf_enum64_value(btf_enum64(type) + i)
				  : (u64)btf_enum(type)[i].val;
		if (text_is(btf__name_by_offset(btf, name_offset) ?: "", name))
			return true;
	}
	return false;
}

static struct error *parse_scalar(const struct btf *btf, const struct btf_type *type,
				  const char *text, u64 *number)
{
	u64 largest = largest_unsigned(type->size);

	if (btf_is_any_enum(type))
		return find_enumerator(btf, type, text, number)
			       ? NULL
			       : parse_integer(text, type->size, number);
	if (btf_int_encoding(type) & BTF_INT_SIGNED)
		return parse_within(text, largest / 2 + 1, largest / 2, number);
	if (!(btf_int_encoding(type) & BTF_INT_BOOL))
		return parse_within(text, 0, largest, number);
	*number = !strcasecmp(text, "true") || text_is(text, "1");
	if (*number || !strcasecmp(text, "false") || text_is(text, "0"))
		return NULL;
	return error_usage("'%s' is not true or false", text);
}

static const struct btf_type *plain_type(const struct btf *btf, u32 id)
{
	return btf__type_by_id(btf, MAX(btf__resolve_type(btf, id), 0));
}

static bool is_volatile(const struct btf *btf, u32 id)
{
	for (int depth = 0; depth < NESTING_MAX; depth++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!type || btf_is_volatile(type))
			return type;
		if (!btf_is_array(type) && !btf_is_mod(type) && !btf_is_typedef(type))
			break;
		id = btf_is_array(type) ? btf_array(type)->type : type->type;
	}
	return false;
}

static struct error *set_string(const struct object_symbol *symbol, const char *text)
{
	if (strlen(text) >= symbol->size)
		return error_usage("the text has %zu bytes, and there is room for %llu",
				   strlen(text), symbol->size - 1);
	strncpy((char *)symbol->bytes, text, symbol->size);
	return NULL;
}

/* A scalar is a list of one. What an array's list leaves out is 0. */
static struct error *set_value(const struct btf *btf, const struct object_symbol *symbol, u32 id,
			       const char *text)
{
	const struct btf_type *type = plain_type(btf, id);
	bool is_array = btf_is_array(type);

	if (is_array)
		type = plain_type(btf, btf_array(type)->type);
	if ((!btf_is_int(type) && !btf_is_any_enum(type)) || !type->size || type->size > 8)
		return error_usage("only numbers, arrays of them and strings can be set");
	if (is_array && text_is(btf__name_by_offset(btf, type->name_off) ?: "", "char"))
		return set_string(symbol, text);

	AUTO_FREE char *list = xstrdup(text);
	u64 offset = 0, number;

	memset(symbol->bytes, 0, symbol->size);
	for (char *rest = list, *item; (item = strsep(&rest, is_array ? "," : ""));) {
		if (offset + type->size > symbol->size)
			return error_usage("the array has only %llu elements", offset / type->size);
		TRY(parse_scalar(btf, type, item, &number));
		memcpy(symbol->bytes + offset, &number, type->size);
		offset += type->size;
	}
	return NULL;
}

/* Such a global has no bytes in the file. */
static bool is_zeroed(const struct object_symbol *symbol)
{
	u64 size = symbol->section ? symbol->section->header.sh_size : 0;

	return size && size <= GIB && text_is(symbol->section->name, ".bss") && symbol->size &&
	       symbol->offset < size && symbol->size <= size - symbol->offset;
}

/* The compiler has built any other constant into the code. */
static bool can_be_set(const struct scriptlet_object *object, const struct object_symbol *symbol)
{
	u32 type = object_variable_type(object, symbol->name);

	if (type && is_zeroed(symbol))
		return !text_after(symbol->name, DESCRIBED_PREFIX);
	return type && symbol->bytes && symbol->size &&
	       (text_after(symbol->section->name, ".data") ||
		(text_after(symbol->section->name, ".rodata") && is_volatile(object->btf, type)));
}

struct error *object_set_global(struct scriptlet_object *object, const char *name,
				const char *value, bool *found)
{
	const struct object_symbol *symbol = image_variable(&object->image, name);

	if (!symbol)
		return NULL;
	*found = true;
	if (!can_be_set(object, symbol))
		return error_hint(error_usage("%s cannot be set", name),
				  "declare it const volatile, and compile with -g");

	struct object_symbol placed = *symbol;

	if (is_zeroed(symbol)) {
		object->bss = object->bss ?: xcalloc(symbol->section->header.sh_size, 1);
		placed.bytes = object->bss + symbol->offset;
	}
	return set_value(object->btf, &placed, object_variable_type(object, name), value);
}

void object_list_globals(const struct scriptlet_object *object, struct buffer *names)
{
	vector_each(symbol, &object->image.symbols)
		if (symbol->type == STT_OBJECT && symbol->section && can_be_set(object, symbol))
			buffer_printf(names, "%s%s", names->size ? ", " : "", symbol->name);
}
