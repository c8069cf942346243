#include "protocols/parser.h"

#include <strings.h>

bool byte_is_in(u8 byte, const char *set)
{
	return byte && strchr(set, byte);
}

bool scan_text(struct cursor *cursor, const char *text)
{
	size_t length = strlen(text);

	return cursor->left >= length && !memcmp(cursor->at, text, length) &&
	       cursor_take(cursor, length);
}

struct bytes scan_until(struct cursor *cursor, const char *stops)
{
	size_t length = 0;

	while (length < cursor->left && !byte_is_in(cursor->at[length], stops))
		length++;
	return (struct bytes){cursor_take(cursor, length), length};
}

bool scan_line(struct cursor *cursor, struct cursor *line)
{
	*line = cursor_over_bytes(scan_until(cursor, "\n"));
	if (line->left && line->at[line->left - 1] == '\r')
		line->left--;
	return scan_text(cursor, "\n");
}

struct bytes scan_word(struct cursor *cursor)
{
	struct bytes word = scan_until(cursor, " ");

	while (scan_text(cursor, " "))
		;
	return word;
}

u32 scan_big_endian(struct cursor *cursor, size_t size)
{
	u32 value = 0;

	while (size--)
		value = value << 8 | cursor_read(cursor, u8);
	return value;
}

u32 scan_little_endian(struct cursor *cursor, size_t size)
{
	u32 value = 0;

	for (size_t i = 0; i < size; i++)
		value |= (u32)cursor_read(cursor, u8) << 8 * i;
	return value;
}

bool word_is_made_of(struct bytes word, const char *set)
{
	for (size_t i = 0; i < word.size; i++)
		if (!byte_is_in(word.data[i], set))
			return false;
	return word.size;
}

bool word_is_number(struct bytes word)
{
	return word_is_made_of(word, "0123456789");
}

struct bytes word_find(struct bytes word, const char *list)
{
	while (*list) {
		size_t length = strchrnul(list, ' ') - list;

		if (length == word.size && !strncasecmp(list, (const char *)word.data, length))
			return (struct bytes){(const u8 *)list, length};
		list += length + (list[length] == ' ');
	}
	return (struct bytes){};
}

void label_shorten(struct buffer *text)
{
	if (text->size <= REQUEST_LABEL_MAX)
		return;
	text->size = REQUEST_LABEL_MAX - strlen("...");
	while (text->size && (text->data[text->size] & 0xc0) == 0x80)
		text->size--;
	buffer_add_text(text, "...");
}

bool reply_lacks_end(const struct exchange *exchange, const char *end, size_t size)
{
	struct bytes known = exchange->reply_end;

	return known.size >= size && memcmp(known.data + known.size - size, end, size) != 0;
}
