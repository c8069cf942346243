/* Growable bytes, for building text and binary records. Zeroed, it is empty. */
#pragma once

#include "base/memory.h"

#include <string.h>

struct buffer {
	char *data;
	size_t size;
	size_t capacity;
};

void buffer_deinit(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t more);

/* Room for MORE bytes at the end; the caller adds what it used to `size`. */
static inline char *buffer_room(struct buffer *buffer, size_t more)
{
	if (unlikely(buffer->capacity - buffer->size <= more))
		buffer_grow(buffer, more);
	return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(buffer_room(buffer, size), data, size);
	buffer->size += size;
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
	*buffer_room(buffer, 1) = character;
	buffer->size++;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

/* Appends VALUE as a TYPE in the machine's byte order. */
#define buffer_add_value(buffer, type, value) buffer_add(buffer, &(type){value}, sizeof(type))

void buffer_fill(struct buffer *buffer, char byte, size_t count);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Numbers without printf, for lines printed by the million. Hex has no prefix. */
void buffer_add_unsigned(struct buffer *buffer, u64 value);
void buffer_add_padded(struct buffer *buffer, u64 value, size_t width, char fill);
void buffer_add_signed(struct buffer *buffer, s64 value);
void buffer_add_hex(struct buffer *buffer, u64 value);

/* The contents as a string, valid until the next change. */
const char *buffer_text(struct buffer *buffer);
/* The same, but the caller owns it and the buffer is left empty. */
char *buffer_take(struct buffer *buffer);
