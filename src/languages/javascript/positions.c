#include "languages/javascript/positions.h"

#include "base/cursor.h"

/* Seven bits to a byte, the lowest first. The lowest bit of all is the sign. */
static u64 read_number(struct cursor *table)
{
	u64 value = 0;

	for (u32 shift = 0; shift < 64; shift += 7) {
		u8 byte = cursor_read(table, u8);

		value |= (u64)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/* An entry is two changes. That of the offset has no use for its sign, so a flag is kept there. */
u64 v8_position_at(struct bytes table, u64 offset)
{
	struct cursor cursor = cursor_over(table.data, table.size);
	u64 position = 0, reached = 0;

	while (cursor.left) {
		reached += read_number(&cursor) >> 1;
		if (reached > offset)
			break;

		u64 change = read_number(&cursor);

		position += change >> 1 ^ -(change & 1);
	}
	return cursor.overrun ? 0 : position;
}
