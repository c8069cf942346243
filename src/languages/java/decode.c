#include "languages/java/decode.h"

#include "base/cursor.h"

#define NUMBER_SIZE_MAX 5
#define LAST_BYTE_LIMIT 192
#define LONG_PAIR 0xff

/* Each byte weighs 64 times the one before. From Java 20, bytes count from 1 so that none is 0. */
static u32 read_unsigned(u32 version, struct cursor *cursor)
{
	u32 sum = 0;

	for (u32 i = 0; i < NUMBER_SIZE_MAX; i++) {
		u32 byte = cursor_read(cursor, u8);

		sum += (byte - (version >= 20)) << 6 * i;
		if (byte < LAST_BYTE_LIMIT)
			break;
	}
	return sum;
}

/* The sign is in the lowest bit. The result is for adding, so it may wrap. */
static u32 read_difference(u32 version, struct cursor *cursor)
{
	u32 value = read_unsigned(version, cursor);

	return value >> 1 ^ -(value & 1);
}

size_t hotspot_scopes(u32 version, struct bytes scopes, u32 offset,
		      struct hotspot_scope found[static SCOPE_DEPTH_MAX])
{
	size_t count = 0;

	for (; offset && count < SCOPE_DEPTH_MAX; count++) {
		struct cursor cursor = cursor_over(scopes.data, scopes.size);

		cursor_take(&cursor, offset);
		offset = read_unsigned(version, &cursor);
		found[count].method = read_unsigned(version, &cursor);
		found[count].bci = (s32)(read_unsigned(version, &cursor) - 1);
		if (cursor.overrun)
			return 0;
	}
	return offset ? 0 : count;
}

/* Pairs of differences in bytecode and line, in no order. Small pairs take one byte. */
u32 hotspot_line(u32 version, struct bytes lines, u32 bci)
{
	struct cursor cursor = cursor_over(lines.data, lines.size);
	u32 start = 0, line = 0, best_start = 0, best_line = 0;

	for (u8 pair; (pair = cursor_read(&cursor, u8));) {
		start += pair == LONG_PAIR ? read_difference(version, &cursor) : pair >> 3U;
		line += pair == LONG_PAIR ? read_difference(version, &cursor) : pair & 7U;
		if (start == bci)
			return line;
		if (start < bci && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return best_line;
}
