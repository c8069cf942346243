/*
 * The layout of a sample's raw data, whatever it came from: a tracepoint's format, a channel's BTF
 * or a probe's arguments.
 *
 * Offsets are the kernel's: raw data starts with FORMAT_PREFIX bytes that hold no field. What is in
 * them is the business of perfdata/ alone.
 */
#pragma once

#include "base/vector.h"

#define FORMAT_PREFIX 8

enum field_kind {
	FIELD_INTEGER,
	FIELD_BOOL,
	FIELD_ENUM,
	FIELD_POINTER,
	FIELD_FLOAT,
	FIELD_STRING,	     /* characters up to a NUL or the field's end */
	FIELD_BYTES,	     /* shown in hex */
	FIELD_TEXT_OR_BYTES, /* a string if it looks like one */
};

enum field_place {
	FIELD_INLINE,
	FIELD_DATA_LOC, /* a u32 at `offset`: length << 16 | offset from the data's start */
	FIELD_REL_LOC,	/* the same, but the offset counts from the end of that u32 */
};

struct enumerator {
	char *name;
	s64 value;
};

/* A field owns its strings and enumerators. */
struct field {
	char *name;
	char *c_type; /* as declared, without array bounds; may be NULL */
	enum field_kind kind;
	enum field_place place;
	u32 offset;
	u32 size;	  /* bytes at `offset`: the whole of an inline array, 4 for a locator */
	u32 element_size; /* of an array of numbers; 0 for anything else */
	u8 bit_offset;	  /* a bit-field is `bit_size` bits of the integer at `offset` */
	u8 bit_size;
	bool is_signed;
	VECTOR(struct enumerator) enumerators;
};

struct format {
	VECTOR(struct field) fields;
	u32 size;		       /* of the fixed part, with the prefix */
	char *print_fmt;	       /* a kernel tracepoint's; NULL to show each field by name */
	struct phrasebook *phrasebook; /* what that says of the fields' values, or NULL */
};

struct format *format_new(void);
struct format *format_copy(const struct format *format);
void format_free(struct format *format);
DEFINE_AUTO(struct format *, format_free)

/* Adds a copy of FIELD where it says it lies. The result is valid until the next addition. */
struct field *format_add(struct format *format, const struct field *field);
/* The same, but placed after the other fields at its natural alignment. */
struct field *format_append(struct format *format, const struct field *field);

/* Copies TEXT, which may be NULL. It comes after the fields that it names. */
void format_set_print_fmt(struct format *format, const char *text);

const struct field *format_find(const struct format *format, const char *name);

/* These three never read outside RAW: what is missing is empty or 0. */
struct bytes field_bytes(const struct field *field, struct bytes raw);
/* The bytes of a string, without its NUL. */
struct bytes field_string(const struct field *field, struct bytes raw);
/* A number, or element INDEX of an array; sign-extended if it is signed. */
u64 field_number(const struct field *field, struct bytes raw, size_t index);
