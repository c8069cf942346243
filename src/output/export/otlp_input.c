#include "output/export/otlp_input.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "output/export/protobuf.h"

#include <ctype.h>

void otlp_pairs_deinit(otlp_pairs *pairs)
{
	vector_each(pair, pairs) {
		free(pair->key);
		free(pair->value);
	}
	vector_deinit(pairs);
}

/* Without the blanks around it. */
static char *unescape(const char *text)
{
	struct buffer plain = {};
	const char *end = text + strlen(text);

	while (end > text && isblank((u8)end[-1]))
		end--;
	for (const char *at = text + strspn(text, " \t"); at < end; at++) {
		bool is_escape = at[0] == '%' && isxdigit((u8)at[1]) && isxdigit((u8)at[2]);

		buffer_add_char(&plain, is_escape
						? (char)strtol((char[]){at[1], at[2], 0}, NULL, 16)
						: *at);
		at += is_escape ? 2 : 0;
	}
	return buffer_take(&plain);
}

struct error *otlp_pairs_parse(const char *text, otlp_pairs *pairs)
{
	AUTO_FREE char *copy = xstrdup(text);

	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		if (!value[strspn(value, " \t")])
			continue;

		AUTO_FREE char *key = unescape(strsep(&value, "="));

		if (!value || !*key)
			return error_usage("item %zu is not NAME=VALUE", pairs->count + 1);
		vector_push(pairs, {TAKE(key), unescape(value)});
	}
	return NULL;
}

struct error *otlp_pairs_from(const char *variable, otlp_pairs *pairs)
{
	return error_prefix(otlp_pairs_parse(getenv(variable) ?: "", pairs), "%s", variable);
}

struct wire_field {
	u64 number;
	u64 value;	    /* of a varint */
	struct bytes bytes; /* of anything else */
};

static u64 read_varint(struct cursor *cursor)
{
	u64 value = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		u8 byte = cursor_read(cursor, u8);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->overrun = true;
	return 0;
}

static bool read_field(struct cursor *cursor, struct wire_field *field)
{
	u64 tag = read_varint(cursor), size = 0;

	*field = (struct wire_field){tag >> 3};
	switch (tag & 7) {
	case WIRE_VARINT:
		field->value = read_varint(cursor);
		break;
	case WIRE_BYTES:
		size = read_varint(cursor);
		break;
	case WIRE_FIXED_64:
		size = sizeof(u64);
		break;
	case WIRE_FIXED_32:
		size = sizeof(u32);
		break;
	default:
		return false;
	}
	field->bytes = (struct bytes){cursor_take(cursor, size), size};
	return field->number && !cursor->overrun;
}

static bool parse_partial_success(struct bytes message, struct otlp_reply *reply)
{
	struct wire_field field;

	for (struct cursor cursor = cursor_over(message.data, message.size); cursor.left;) {
		if (!read_field(&cursor, &field))
			return false;
		if (field.number == 1)
			reply->rejected = field.value;
		else if (field.number == 2)
			reply->message = field.bytes;
	}
	return true;
}

bool otlp_parse_reply(struct bytes body, struct otlp_reply *reply)
{
	struct wire_field field;

	*reply = (struct otlp_reply){};
	for (struct cursor cursor = cursor_over(body.data, body.size); cursor.left;)
		if (!read_field(&cursor, &field) ||
		    (field.number == 1 && !parse_partial_success(field.bytes, reply)))
			return false;
	return true;
}
