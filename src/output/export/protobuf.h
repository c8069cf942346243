/* Appends the fields of a protocol buffer message. A nested one is built in a buffer of its own. */
#pragma once

#include "base/buffer.h"

#include <endian.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED_64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED_32 = 5,
};

static inline void protobuf_varint(struct buffer *out, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add_char(out, (char)(value | 0x80));
	buffer_add_char(out, (char)value);
}

static inline void protobuf_number(struct buffer *out, u32 field, u64 value)
{
	protobuf_varint(out, field << 3 | WIRE_VARINT);
	protobuf_varint(out, value);
}

static inline void protobuf_fixed(struct buffer *out, u32 field, u64 value)
{
	protobuf_varint(out, field << 3 | WIRE_FIXED_64);
	buffer_add_value(out, u64, htole64(value));
}

static inline void protobuf_bytes(struct buffer *out, u32 field, const void *data, size_t size)
{
	protobuf_varint(out, field << 3 | WIRE_BYTES);
	protobuf_varint(out, size);
	buffer_add(out, data, size);
}

/* Moves a message or a packed array into OUT, which leaves NESTED empty for the next. */
static inline void protobuf_nest(struct buffer *out, u32 field, struct buffer *nested)
{
	protobuf_bytes(out, field, nested->data, nested->size);
	nested->size = 0;
}
