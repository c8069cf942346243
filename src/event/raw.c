#include "event/raw.h"

void raw_add_enum(struct format *format, const struct field *field, const char *const *names)
{
	struct field *added = format_add(format, field);

	added->kind = FIELD_ENUM;
	for (s64 value = 0; names[value]; value++)
		vector_push(&added->enumerators, {xstrdup(names[value]), value});
}

void *raw_start(struct buffer *scratch, size_t size)
{
	scratch->size = 0;
	buffer_fill(scratch, 0, size);
	return scratch->data;
}

void raw_add_string(struct buffer *scratch, size_t offset, struct bytes text)
{
	u32 locator = (text.size + 1) << 16 | scratch->size;

	memcpy(scratch->data + offset, &locator, sizeof(locator));
	buffer_add(scratch, text.data, text.size);
	buffer_add_char(scratch, 0);
}

struct bytes raw_contents(const struct buffer *scratch)
{
	return (struct bytes){(const u8 *)scratch->data, scratch->size};
}

void raw_read(const struct event *event, void *raw, size_t size)
{
	const struct format *format = event->stream->format;
	size_t present = format ? MIN(format->size, event->sample.raw.size) : 0;

	memset(raw, 0, size);
	if (present)
		memcpy(raw, event->sample.raw.data, MIN(size, present));
}

struct bytes raw_string(const struct event *event, u32 locator)
{
	struct bytes raw = event->sample.raw;
	size_t offset = locator & 0xffff;

	if (!locator || offset >= raw.size)
		return (struct bytes){};
	return (struct bytes){raw.data + offset, strnlen((const char *)raw.data + offset,
							 MIN(locator >> 16, raw.size - offset))};
}
