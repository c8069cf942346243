/* Any bytes as a table of lines and as a str. The first four are a position in the code. */
#include "fuzz.h"

#include "base/cursor.h"
#include "languages/characters.h"
#include "languages/python/decode.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor cursor = cursor_over(data, size);
	s32 position = cursor_read(&cursor, s32);
	struct bytes rest = {data + size - cursor.left, cursor.left};

	for (u32 minor = 10; minor <= 11; minor++)
		python_decode_line(rest, minor, 1, position);
	for (u32 character_size = 0; character_size < 8; character_size++) {
		SCOPED(buffer_deinit) struct buffer text = {};

		characters_to_utf8(&text, rest, character_size);
		if (strlen(buffer_text(&text)) != text.size || text.size > 2 * rest.size)
			abort();
	}
	return 0;
}
