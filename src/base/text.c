#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) ? NULL : text + length;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && text_is(text + length - suffix_length, suffix);
}

bool text_is_glob(const char *text)
{
	return strpbrk(text, "*?[");
}

bool text_matches(const char *text, const char *glob)
{
	return !fnmatch(glob, text, 0);
}

size_t text_character_length(const char *text, size_t size)
{
	static const u32 smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	u8 lead = text[0];

	if (lead < 0x80)
		return 1;

	size_t length = lead >= 0xf8   ? 0
			: lead >= 0xf0 ? 4
			: lead >= 0xe0 ? 3
			: lead >= 0xc0 ? 2
				       : 0;

	if (!length || length > size)
		return 0;

	u32 code = lead & 0x7f >> length;

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;

	return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* U+202A to U+202E and U+2066 to U+2069, which make a terminal show text in another order. */
static bool reorders(const u8 *three)
{
	return three[0] == 0xe2 &&
	       (three[1] == 0x80 ? three[2] >= 0xaa && three[2] <= 0xae
				 : three[1] == 0x81 && three[2] >= 0xa6 && three[2] <= 0xa9);
}

/* How many bytes at TEXT can be shown as they are. */
static size_t plain_length(const char *text, size_t size, char quote)
{
	size_t at = 0;

	while (at < size) {
		u8 byte = text[at];

		if (byte < ' ' || byte == 0x7f || (quote && (byte == (u8)quote || byte == '\\')))
			break;

		size_t length = byte < 0x80 ? 1 : text_character_length(text + at, size - at);
		bool c1_control = length == 2 && byte == 0xc2 && (u8)text[at + 1] < 0xa0;

		if (!length || c1_control || (length == 3 && reorders((const u8 *)text + at)))
			break;
		at += length;
	}
	return at;
}

void text_escape(struct buffer *out, const char *text, size_t size, char quote)
{
	while (size) {
		size_t plain = plain_length(text, size, quote);

		buffer_add(out, text, plain);
		if (plain == size)
			return;

		u8 byte = text[plain];
		char *escape = buffer_room(out, 4);

		escape[0] = '\\';
		escape[1] = byte == '\n'   ? 'n'
			    : byte == '\t' ? 't'
			    : byte == '\r' ? 'r'
					   : (char)byte;
		out->size += 2;
		if (escape[1] < ' ' || (u8)escape[1] > '~') {
			escape[1] = 'x';
			escape[2] = "0123456789abcdef"[byte >> 4];
			escape[3] = "0123456789abcdef"[byte & 15];
			out->size += 2;
		}
		text += plain + 1;
		size -= plain + 1;
	}
}

char *text_printable(const char *message)
{
	struct buffer out = {};

	while (*message) {
		size_t length = strcspn(message, "\n\t");

		text_escape(&out, message, length, '\0');
		message += length;
		if (*message)
			buffer_add_char(&out, *message++);
	}
	return buffer_take(&out);
}

#define LONGEST_SUGGESTED 127

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	u8 rows[3][LONGEST_SUGGESTED + 1];

	for (size_t i = 0; i <= a_length; i++) {
		u8 *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			int replace =
				above[j - 1] + (tolower((u8)a[i - 1]) != tolower((u8)b[j - 1]));

			row[j] = MIN(replace, MIN(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
	size_t typed_length = strlen(suggestion->typed), length = strlen(name);
	size_t limit = suggestion->best ? suggestion->distance : MIN(typed_length / 3, 3) + 2;
	size_t longer = MAX(typed_length, length);

	if (longer > LONGEST_SUGGESTED || longer - MIN(typed_length, length) >= limit)
		return;

	size_t distance = edit_distance(suggestion->typed, typed_length, name, length);

	if (distance < limit && distance < longer) {
		suggestion->best = name;
		suggestion->distance = distance;
	}
}
