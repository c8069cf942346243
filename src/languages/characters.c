#include "languages/characters.h"

#include "base/cursor.h"

#define HIGH_SURROGATE 0xd800
#define SURROGATE_BITS 0x3ff

static void add_character(struct buffer *out, u32 character)
{
	static const u8 leads[] = {0x00, 0xc0, 0xe0, 0xf0};
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	buffer_add_char(out, (char)(leads[more] | character >> 6 * more));
	while (more--)
		buffer_add_char(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

void characters_to_utf8(struct buffer *out, struct bytes characters, u32 character_size)
{
	struct cursor cursor = cursor_over(characters.data, characters.size);

	for (;;) {
		u32 character = character_size == 4   ? cursor_read(&cursor, u32)
				: character_size == 2 ? cursor_read(&cursor, u16)
						      : cursor_read(&cursor, u8);

		if (!character)
			return;
		if (character_size == 2 && (character & ~SURROGATE_BITS) == HIGH_SURROGATE)
			character = 0x10000 + ((character & SURROGATE_BITS) << 10 |
					       (cursor_read(&cursor, u16) & SURROGATE_BITS));
		add_character(out, character <= 0x10ffff ? character : 0xfffd);
	}
}
