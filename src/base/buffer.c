#include "base/buffer.h"

#include <stdio.h>

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}

void buffer_grow(struct buffer *buffer, size_t more)
{
	buffer->capacity = MAX(2 * buffer->capacity, buffer->size + more + 64);
	buffer->data = xrealloc(buffer->data, buffer->capacity, 1);
}

void buffer_fill(struct buffer *buffer, char byte, size_t count)
{
	memset(buffer_room(buffer, count), byte, count);
	buffer->size += count;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t room = 128;;) {
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(buffer_room(buffer, room), room + 1, format, arguments);
		va_end(arguments);

		if (length <= (ssize_t)room) {
			buffer->size += MAX(length, 0);
			return;
		}
		room = length;
	}
}

/* The digits are written in place, as reading bytes back just after storing them is slow. */
static inline void add_digits(struct buffer *buffer, u64 value, unsigned base, size_t width,
			      char fill)
{
	size_t count = 1;

	for (u64 rest = value; rest >= base; rest /= base)
		count++;
	width = MAX(width, count);

	char *first = buffer_room(buffer, width), *at = first + width;

	buffer->size += width;
	for (; count--; value /= base)
		*--at = "0123456789abcdef"[value % base];
	while (at > first)
		*--at = fill;
}

void buffer_add_unsigned(struct buffer *buffer, u64 value)
{
	add_digits(buffer, value, 10, 0, 0);
}

void buffer_add_padded(struct buffer *buffer, u64 value, size_t width, char fill)
{
	add_digits(buffer, value, 10, width, fill);
}

void buffer_add_signed(struct buffer *buffer, s64 value)
{
	if (value < 0)
		buffer_add_char(buffer, '-');
	buffer_add_unsigned(buffer, value < 0 ? -(u64)value : (u64)value);
}

void buffer_add_hex(struct buffer *buffer, u64 value)
{
	add_digits(buffer, value, 16, 0, 0);
}

const char *buffer_text(struct buffer *buffer)
{
	*buffer_room(buffer, 0) = '\0';
	return buffer->data;
}

char *buffer_take(struct buffer *buffer)
{
	buffer_text(buffer);
	buffer->size = buffer->capacity = 0;
	return TAKE(buffer->data);
}
