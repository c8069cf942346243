#include "scriptlet/source.h"

#include "base/cursor.h"
#include "base/file.h"

#include <endian.h>

#define BYTE_ORDER_MARK 0xfeff
#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

static void add_utf8(struct buffer *text, u32 code)
{
	static const u8 leads[] = {0, 0xc0, 0xe0, 0xf0};
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	buffer_add_char(text, leads[more] | code >> 6 * more);
	while (more--)
		buffer_add_char(text, 0x80 | (code >> 6 * more & 0x3f));
}

static u32 read_unit(struct cursor *cursor, bool is_big_endian)
{
	u16 unit = cursor_read(cursor, u16);

	return is_big_endian ? be16toh(unit) : le16toh(unit);
}

/* By hand, as iconv needs shared objects that a static executable cannot count on. */
static void add_utf16(struct buffer *text, struct cursor cursor, bool is_big_endian)
{
	while (cursor.left) {
		u32 code = read_unit(&cursor, is_big_endian);

		if (code >= 0xd800 && code < 0xdc00)
			code = 0x10000 + ((code & 0x3ff) << 10) +
			       (read_unit(&cursor, is_big_endian) & 0x3ff);
		if (code != BYTE_ORDER_MARK)
			add_utf8(text, code);
	}
}

struct error *source_read(const char *path, struct buffer *text)
{
	SCOPED(buffer_deinit) struct buffer saved = {};

	TRY(file_read(path, SOURCE_MAX, &saved));

	struct cursor cursor = cursor_over(buffer_text(&saved), saved.size), start = cursor;
	u32 first = read_unit(&start, false);
	/* Without a mark, UTF-16 shows by the NUL that goes with an ASCII character. */
	bool is_little_endian = first == BYTE_ORDER_MARK || (first && !(first >> 8));
	bool is_big_endian = first == 0xfffe || (first && !(first & 0xff));

	if (is_little_endian || is_big_endian) {
		add_utf16(text, cursor, is_big_endian);
	} else {
		if (!strncmp(saved.data, UTF8_BYTE_ORDER_MARK, strlen(UTF8_BYTE_ORDER_MARK)))
			cursor_take(&cursor, strlen(UTF8_BYTE_ORDER_MARK));
		buffer_add(text, cursor.at, cursor.left);
	}
	if (strlen(buffer_text(text)) < text->size)
		return error_hint(error_new("%s is not C source: it has NUL bytes", path),
				  "save it as UTF-8, or name it .o if it is an object");
	return NULL;
}
