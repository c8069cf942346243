#include "languages/python/decode.h"

#include "base/cursor.h"

#define UNIT_SIZE 2 /* of an instruction */

/* The forms of an entry in a table of locations. Those below the first stay on their line. */
enum {
	FORM_SAME_LINE = 10,
	FORM_TWO_LINES_ON = 12,
	FORM_NO_COLUMNS,
	FORM_LONG,
	FORM_NO_LOCATION,
};

#define ENTRY_START 0x80
#define OLD_NO_LINE (-128)

/* In 3.10 an entry is a number of bytes, and a change of line that comes before them. */
static u32 line_in_pairs(struct cursor table, u32 line, u64 position)
{
	for (u64 end = 0; table.left >= 2;) {
		end += cursor_read(&table, u8);

		s8 change = cursor_read(&table, s8);

		line += change == OLD_NO_LINE ? 0 : change;
		if (position < end)
			return change == OLD_NO_LINE ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, the lowest first. The lowest bit of all is the sign. */
static u32 read_change(struct cursor *table)
{
	u32 value = 0;

	for (u32 shift = 0; shift < 32; shift += 6) {
		u8 byte = cursor_read(table, u8);

		value |= (u32)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11 an entry's first byte has its form and its number of instructions. */
static u32 line_in_locations(struct cursor table, u32 line, u64 position)
{
	for (u64 end = 0; table.left;) {
		u8 first = cursor_read(&table, u8), form = first >> 3 & 15;

		if (!(first & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_change(&table);
		else if (form >= FORM_SAME_LINE && form <= FORM_TWO_LINES_ON)
			line += form - FORM_SAME_LINE;
		end += ((first & 7) + 1ULL) * UNIT_SIZE;
		if (position < end)
			return form == FORM_NO_LOCATION || table.overrun ? 0 : line;
	}
	return 0;
}

u32 python_decode_line(struct bytes table, u32 minor, u32 first_line, s32 position)
{
	struct cursor cursor = cursor_over(table.data, table.size);

	/* A frame that has not begun is just before its first instruction. */
	if (position < 0)
		return position == -UNIT_SIZE ? first_line : 0;
	return (minor == 10 ? line_in_pairs : line_in_locations)(cursor, first_line, position);
}
