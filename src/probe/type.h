/*
 * C types, whether from the kernel's BTF or a program's DWARF. Typedefs and qualifiers survive
 * only in the name. Members are read on demand, as one struct leads to thousands of others.
 */
#pragma once

#include "event/format.h"
#include "probe/pool.h"

struct btf;

enum type_kind {
	TYPE_VOID, /* and all else that has no value, such as a function */
	TYPE_INTEGER,
	TYPE_BOOL,
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_RECORD,
};

struct member {
	const char *name; /* NULL for an anonymous struct or a base class */
	const struct type *type;
	u64 bit_offset;
	u32 bit_size; /* 0 unless it is a bit-field */
};

typedef VECTOR(struct member) member_vector;

struct type {
	enum type_kind kind;
	const char *name;
	u32 size; /* 0 where it is unknown */
	bool is_signed;
	const struct type *target; /* of a pointer or an array */

	const struct enumerator *enumerators;
	size_t enumerator_count;

	/* Of a record that is more than declared. */
	void (*list_members)(struct pool *pool, const struct type *type, member_vector *members);
	const void *source;
	u32 id;
	bool is_class; /* it has more than data, so C's rules for passing it may not hold */
};

extern const struct type type_void, type_char, type_bool, type_address;

/* SIZE is 1, 2, 4 or 8. */
const struct type *type_integer(u32 size, bool is_signed);
const struct type *type_pointer(struct pool *pool, const struct type *target);
/* COUNT is 0 where it is unknown. */
const struct type *type_array(struct pool *pool, const struct type *element, u32 count);
const struct type *type_renamed(struct pool *pool, const struct type *type, const char *name);
/* "unsigned long", "u32", "size_t" and the like; NULL for any other name. */
const struct type *type_builtin(const char *name);

/* Whether it fits a register and BPF can compute with it. */
bool type_is_number(const struct type *type);
/* Whether it is an array of, or a pointer to, single bytes. */
bool type_is_text(const struct type *type);

/* Appends the named members, with those of anonymous members and base classes. */
void type_members(struct pool *pool, const struct type *type, member_vector *members);

/* "const char *name". */
const char *type_declare(struct pool *pool, const struct type *type, const char *name);
/* Appends a field for a number of TYPE. */
void type_append_field(const struct type *type, const char *name, struct format *format);

const struct type *type_from_btf(struct pool *pool, const struct btf *btf, u32 id);
