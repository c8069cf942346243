#include "event/format.h"

#include "base/text.h"
#include "event/phrase.h"

struct format *format_new(void)
{
	return NEW(struct format, .size = FORMAT_PREFIX);
}

struct format *format_copy(const struct format *format)
{
	struct format *copy = NEW(struct format, .size = format->size);

	vector_each(field, &format->fields)
		format_add(copy, field);
	format_set_print_fmt(copy, format->print_fmt);
	return copy;
}

void format_free(struct format *format)
{
	if (!format)
		return;
	vector_each(field, &format->fields) {
		vector_each(enumerator, &field->enumerators)
			free(enumerator->name);
		vector_deinit(&field->enumerators);
		free(field->name);
		free(field->c_type);
	}
	vector_deinit(&format->fields);
	format_set_print_fmt(format, NULL);
	free(format);
}

struct field *format_add(struct format *format, const struct field *field)
{
	struct field copy = *field;

	copy.name = xstrdup(field->name);
	copy.c_type = xstrdup(field->c_type);
	memset(&copy.enumerators, 0, sizeof(copy.enumerators));
	vector_each(enumerator, &field->enumerators)
		vector_push(&copy.enumerators, {xstrdup(enumerator->name), enumerator->value});
	format->size = MAX(format->size, field->offset + field->size);
	return vector_push(&format->fields, copy);
}

static u32 alignment_of(const struct field *field)
{
	if (field->place != FIELD_INLINE)
		return sizeof(u32);
	if (field->kind >= FIELD_STRING)
		return 1;
	return MIN(field->element_size ?: field->size ?: 1, sizeof(u64));
}

struct field *format_append(struct format *format, const struct field *field)
{
	struct field placed = *field;

	placed.offset = ROUND_UP(format->size, alignment_of(field));
	return format_add(format, &placed);
}

void format_set_print_fmt(struct format *format, const char *text)
{
	phrasebook_free(format->phrasebook);
	free(format->print_fmt);
	format->print_fmt = xstrdup(text);
	format->phrasebook = phrasebook_new(format);
}

const struct field *format_find(const struct format *format, const char *name)
{
	vector_each(field, &format->fields)
		if (text_is(field->name, name))
			return field;
	return NULL;
}

static struct bytes slice(struct bytes all, u64 offset, u64 size)
{
	if (offset >= all.size)
		return (struct bytes){(const u8 *)"", 0};
	return (struct bytes){all.data + offset, MIN(size, all.size - offset)};
}

/* Little-endian, of up to 8 bytes. */
static u64 number_in(struct bytes bytes)
{
	u64 number = 0;

	memcpy(&number, bytes.data, MIN(bytes.size, sizeof(number)));
	return number;
}

struct bytes field_bytes(const struct field *field, struct bytes raw)
{
	if (field->place == FIELD_INLINE)
		return slice(raw, field->offset, field->size);

	u32 locator = number_in(slice(raw, field->offset, sizeof(locator)));
	u64 base = field->place == FIELD_REL_LOC ? field->offset + sizeof(locator) : 0;

	return slice(raw, base + (locator & 0xffff), locator >> 16);
}

struct bytes field_string(const struct field *field, struct bytes raw)
{
	struct bytes string = field_bytes(field, raw);

	string.size = strnlen((const char *)string.data, string.size);
	return string;
}

u64 field_number(const struct field *field, struct bytes raw, size_t index)
{
	u32 size = field->element_size ?: field->size;
	u64 number = number_in(slice(field_bytes(field, raw), (u64)index * size, size));
	u32 bits = field->bit_size ?: 8 * MIN(size, sizeof(number));

	if (!bits || bits + field->bit_offset > 64)
		return 0;
	number <<= 64 - bits - field->bit_offset;
	return field->is_signed ? (u64)((s64)number >> (64 - bits)) : number >> (64 - bits);
}
