#include "output/json.h"

#include "base/ascii.h"
#include "base/text.h"

#include <math.h>

static bool is_plain(const struct json *json, u8 byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' &&
	       (byte != '<' || !json->in_html);
}

/* Appends the character at TEXT, which is not plain ASCII, and returns its length. */
static size_t add_special(struct buffer *out, const char *text, size_t size)
{
	size_t length = text_character_length(text, size);
	u8 byte = text[0];

	if (!length)
		buffer_printf(out, "\\\\x%02x", byte);
	else if (byte == '"' || byte == '\\')
		buffer_add(out, (char[]){'\\', (char)byte}, 2);
	else if (byte == '\n' || byte == '\t')
		buffer_add(out, byte == '\n' ? "\\n" : "\\t", 2);
	else if (length == 1 || (byte == 0xc2 && (u8)text[1] < 0xa0))
		buffer_printf(out, "\\u%04x", (u8)text[length - 1]);
	else
		buffer_add(out, text, length);
	return length ?: 1;
}

static void add_quoted(struct json *json, const char *text, size_t size)
{
	buffer_add_char(json->out, '"');
	for (size_t at = 0; at < size;) {
		size_t start = at;

		at += json->in_html ? 0 : ascii_plain_length(text + at, size - at);
		while (at < size && is_plain(json, text[at]))
			at++;
		buffer_add(json->out, text + start, at - start);
		if (at < size)
			at += add_special(json->out, text + at, size - at);
	}
	buffer_add_char(json->out, '"');
}

struct buffer *json_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		buffer_add_char(json->out, ',');
	json->needs_comma = true;
	if (key) {
		add_quoted(json, key, strlen(key));
		buffer_add_char(json->out, ':');
	}
	return json->out;
}

static void punctuate(struct json *json, char mark, bool needs_comma)
{
	buffer_add_char(json->out, mark);
	json->needs_comma = needs_comma;
}

void json_begin_object(struct json *json, const char *key)
{
	json_value(json, key);
	punctuate(json, '{', false);
}

void json_end_object(struct json *json)
{
	punctuate(json, '}', true);
}

void json_begin_array(struct json *json, const char *key)
{
	json_value(json, key);
	punctuate(json, '[', false);
}

void json_end_array(struct json *json)
{
	punctuate(json, ']', true);
}

void json_end_line(struct json *json)
{
	punctuate(json, '\n', false);
}

void json_string(struct json *json, const char *key, const char *text)
{
	if (text)
		json_text(json, key, text, strlen(text));
	else
		json_null(json, key);
}

void json_text(struct json *json, const char *key, const char *text, size_t size)
{
	json_value(json, key);
	add_quoted(json, text, size);
}

void json_unsigned(struct json *json, const char *key, u64 number)
{
	buffer_add_unsigned(json_value(json, key), number);
}

void json_signed(struct json *json, const char *key, s64 number)
{
	buffer_add_signed(json_value(json, key), number);
}

void json_double(struct json *json, const char *key, double number)
{
	if (isfinite(number))
		buffer_printf(json_value(json, key), "%.15g", number);
	else
		json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool truth)
{
	buffer_add_text(json_value(json, key), truth ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
	buffer_add_text(json_value(json, key), "null");
}

void json_address(struct json *json, const char *key, u64 address)
{
	buffer_add_text(json_value(json, key), "\"0x");
	buffer_add_hex(json->out, address);
	buffer_add_char(json->out, '"');
}
