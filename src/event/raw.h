/* Helpers for the streams of weir's own whose raw data is a C struct. */
#pragma once

#include "base/buffer.h"
#include "event/recording.h"

/* The field that is MEMBER of TYPE. Further arguments are designated initializers. */
#define RAW_FIELD(type, member, ...)                          \
	(&(struct field){.name = #member,                     \
			 .offset = offsetof(type, member),    \
			 .size = sizeof(((type *)0)->member), \
			 __VA_ARGS__})
/* The same of a u32 that raw_add_string() fills. */
#define RAW_STRING(type, member) \
	RAW_FIELD(type, member, .kind = FIELD_STRING, .place = FIELD_DATA_LOC)

/* Adds FIELD as an enum. NAMES ends with NULL. */
void raw_add_enum(struct format *format, const struct field *field, const char *const *names);

/* Replaces the contents of SCRATCH with SIZE zeroes. The result moves when a string is added. */
void *raw_start(struct buffer *scratch, size_t size);
/* Appends TEXT, and puts its locator at OFFSET. */
void raw_add_string(struct buffer *scratch, size_t offset, struct bytes text);
struct bytes raw_contents(const struct buffer *scratch);

/* Fills RAW with the fixed part of EVENT's data. What its format or its data lacks is zero. */
void raw_read(const struct event *event, void *raw, size_t size);
/* The string of a locator that raw_read() gave. */
struct bytes raw_string(const struct event *event, u32 locator);
