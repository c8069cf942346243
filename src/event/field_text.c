#include "event/field_text.h"

#include "base/text.h"

static bool looks_like_text(struct bytes bytes)
{
	const char *text = (const char *)bytes.data;
	size_t length = strnlen(text, bytes.size);

	for (size_t at = length; at < bytes.size; at++)
		if (text[at])
			return false;
	for (size_t at = 0, step; at < length; at += step) {
		step = text_character_length(text + at, length - at);
		if (!step || text[at] == 0x7f ||
		    ((u8)text[at] < ' ' && !strchr("\t\n\r", text[at])))
			return false;
	}
	return length || !bytes.size;
}

bool field_is_text(const struct field *field, struct bytes raw)
{
	return field->kind == FIELD_STRING ||
	       (field->kind == FIELD_TEXT_OR_BYTES && looks_like_text(field_bytes(field, raw)));
}
