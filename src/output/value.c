#include "output/value.h"

#include "base/text.h"
#include "event/field_meaning.h"
#include "event/field_text.h"
#include "event/phrase.h"
#include "output/meaning.h"

#include <float.h>
#include <math.h>

#define UNTYPED_SHOWN 64

static void add_hex_bytes(struct buffer *out, struct bytes bytes)
{
	char *digits = buffer_room(out, 2 * bytes.size);

	for (size_t i = 0; i < bytes.size; i++) {
		digits[2 * i] = "0123456789abcdef"[bytes.data[i] >> 4];
		digits[2 * i + 1] = "0123456789abcdef"[bytes.data[i] & 15];
	}
	out->size += 2 * bytes.size;
}

static u32 number_size(const struct field *field)
{
	return field->element_size ?: field->size;
}

/* Only the field's own bits are compared, because old compilers do not say if an enum is signed. */
static const char *enumerator_name(const struct field *field, u64 number)
{
	u32 bits = field->bit_size ?: 8 * number_size(field);
	u64 mask = bits < 64 ? (1ULL << bits) - 1 : ~0ULL;

	vector_each(enumerator, &field->enumerators)
		if (!((enumerator->value ^ number) & mask))
			return enumerator->name;
	return NULL;
}

static double float_value(const struct field *field, u64 bits)
{
	union {
		u64 bits;
		float single;
		double twice;
	} number = {bits};

	return number_size(field) == sizeof(float) ? number.single : number.twice;
}

/* With the fewest digits that read back as the same number. */
static void add_float(struct buffer *out, const struct field *field, u64 bits)
{
	bool is_single = number_size(field) == sizeof(float);
	double number = float_value(field, bits);
	size_t start = out->size;

	for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		out->size = start;
		buffer_printf(out, "%.*g", digits, number);

		double again = strtod(buffer_text(out) + start, NULL);

		if (is_single ? (float)again == (float)number : again == number)
			break;
	}
}

static void add_number_text(struct buffer *out, const struct field *field, u64 number)
{
	const char *name = field->kind == FIELD_ENUM ? enumerator_name(field, number) : NULL;

	if (name) {
		text_escape(out, name, strlen(name), '\0');
	} else if (field->kind == FIELD_POINTER) {
		buffer_add_text(out, "0x");
		buffer_add_hex(out, number);
	} else if (field->kind == FIELD_BOOL) {
		buffer_add_text(out, number ? "true" : "false");
	} else if (field->kind == FIELD_FLOAT) {
		add_float(out, field, number);
	} else if (field->is_signed) {
		buffer_add_signed(out, (s64)number);
	} else {
		buffer_add_unsigned(out, number);
	}
}

static void add_number_json(struct json *json, const char *key, const struct field *field,
			    u64 number)
{
	const char *name = field->kind == FIELD_ENUM ? enumerator_name(field, number) : NULL;

	if (name)
		json_string(json, key, name);
	else if (field->kind == FIELD_POINTER)
		json_address(json, key, number);
	else if (field->kind == FIELD_FLOAT && !isfinite(float_value(field, number)))
		json_null(json, key);
	else
		add_number_text(json_value(json, key), field, number);
}

static void add_string_text(struct buffer *out, struct bytes string)
{
	bool is_word = string.size;

	for (size_t i = 0; is_word && i < string.size; i++) {
		u8 byte = string.data[i];

		is_word = byte > ' ' && byte < 0x7f && byte != '"' && byte != '\\';
	}
	if (is_word) {
		buffer_add(out, string.data, string.size);
		return;
	}
	buffer_add_char(out, '"');
	text_escape(out, (const char *)string.data, string.size, '"');
	buffer_add_char(out, '"');
}

static size_t element_count(const struct field *field, struct bytes raw)
{
	return field_bytes(field, raw).size / field->element_size;
}

/* In the machine's byte order. */
static u64 number_of(const struct field *field, struct bytes raw, size_t index)
{
	u64 number = field_number(field, raw, index);
	u32 size = number_size(field);

	if (!field_means(field, MEANS_BIG_ENDIAN) || field->bit_size || !size || size > sizeof(u64))
		return number;
	return __builtin_bswap64(number) >> 8 * (sizeof(u64) - size);
}

void value_add_text(struct buffer *out, const struct format *format, const struct field *field,
		    struct bytes raw)
{
	if (meaning_add_text(out, format, field, raw))
		return;
	if (field_is_text(field, raw)) {
		add_string_text(out, field_string(field, raw));
	} else if (field->kind == FIELD_TEXT_OR_BYTES &&
		   field_bytes(field, raw).size > UNTYPED_SHOWN) {
		add_hex_bytes(out, (struct bytes){field_bytes(field, raw).data, UNTYPED_SHOWN});
		buffer_printf(out, "... (%zu bytes)", field_bytes(field, raw).size);
	} else if (field->kind >= FIELD_BYTES) {
		add_hex_bytes(out, field_bytes(field, raw));
	} else if (field->element_size) {
		buffer_add_char(out, '[');
		for (size_t i = 0, count = element_count(field, raw); i < count; i++) {
			if (i)
				buffer_add_char(out, ',');
			add_number_text(out, field, number_of(field, raw, i));
		}
		buffer_add_char(out, ']');
	} else {
		add_number_text(out, field, number_of(field, raw, 0));
	}
}

void value_add_json(struct json *json, const struct format *format, const struct field *field,
		    struct bytes raw)
{
	if (meaning_add_json(json, format, field, raw))
		return;
	if (field_is_text(field, raw)) {
		struct bytes string = field_string(field, raw);

		/* Under one key, the text "ab" could not be told from the byte 0xab. */
		json_text(json,
			  field->kind == FIELD_TEXT_OR_BYTES && field->name ? "text" : field->name,
			  (const char *)string.data, string.size);
	} else if (field->kind >= FIELD_BYTES) {
		buffer_add_char(json_value(json, field->name), '"');
		add_hex_bytes(json->out, field_bytes(field, raw));
		buffer_add_char(json->out, '"');
	} else if (field->element_size) {
		json_begin_array(json, field->name);
		for (size_t i = 0, count = element_count(field, raw); i < count; i++)
			add_number_json(json, NULL, field, number_of(field, raw, i));
		json_end_array(json);
	} else {
		add_number_json(json, field->name, field, number_of(field, raw, 0));
	}
}

static bool is_message(const struct format *format, struct bytes raw)
{
	const struct field *only = format->fields.items;

	return format->fields.count == 1 && field_is_text(only, raw) &&
	       (text_is(only->name, "text") || text_is(only->name, "data"));
}

void fields_add_text(struct buffer *out, const struct format *format, struct bytes raw)
{
	if (is_message(format, raw)) {
		struct bytes message = field_string(format->fields.items, raw);

		if (message.size && message.data[message.size - 1] == '\n')
			message.size--;
		text_escape(out, (const char *)message.data, message.size, '\0');
		return;
	}
	vector_each(field, &format->fields) {
		if (field != format->fields.items)
			buffer_add_char(out, ' ');
		text_escape(out, field->name, strlen(field->name), '\0');
		buffer_add_char(out, '=');
		if (!phrasebook_add_text(out, format->phrasebook, field, raw))
			value_add_text(out, format, field, raw);
	}
}

void fields_add_json(struct json *json, const char *key, const struct format *format,
		     struct bytes raw)
{
	json_begin_object(json, key);
	if (format)
		vector_each(field, &format->fields)
			value_add_json(json, format, field, raw);
	json_end_object(json);
}
