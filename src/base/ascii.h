/* Skips, a word at a time, the text that needs no escaping: nearly all of a symbol or a path. */
#pragma once

#include "base/types.h"

#include <string.h>

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/*
 * How many of the first bytes are known to be printable ASCII other than `"` and `\`.
 * It may stop up to 7 bytes short.
 */
static inline size_t ascii_plain_length(const char *text, size_t size)
{
	size_t at = 0;

	for (u64 word; size - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, text + at, sizeof(word));

		/* Each sets a byte's top bit if it is what is looked for, or is not ASCII. */
		u64 control = (word - EACH_BYTE(' ')) | (word + EACH_BYTE(1)) | word;
		u64 quote = (word ^ EACH_BYTE('"')) - EACH_BYTE(1);
		u64 backslash = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);

		if ((control | quote | backslash) & EACH_BYTE(0x80))
			break;
	}
	return at;
}
