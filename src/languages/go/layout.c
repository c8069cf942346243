#include "languages/go/layout.h"

#include "abi/goroutine.h"
#include "base/cursor.h"

#define TYPES_MAX (256 * MIB)
#define FIELDS_MAX 200
#define KIND_MASK 31
#define KIND_STRUCT 25

struct struct_type {
	u64 size, pointer_bytes;
	u32 hash;
	u8 flags, alignments[2], kind;
	u64 equality, pointer_map, names, package;
	u64 fields, field_count, field_capacity;
};

struct struct_field {
	u64 name, type, offset;
};

/* The program's descriptions of types. */
struct go_types {
	u64 address;
	struct bytes bytes;
	const char *missing; /* the first member that was not found, or NULL */
};

static struct cursor cursor_at(const struct go_types *types, u64 address)
{
	struct cursor cursor = cursor_over(types->bytes.data, types->bytes.size);

	cursor_take(&cursor, address - types->address);
	return cursor;
}

static bool is_named(const struct go_types *types, const struct struct_field *field,
		     const char *name)
{
	struct cursor cursor = cursor_at(types, field->name + 1);
	u8 length = cursor_read(&cursor, u8);
	const char *text = cursor_take(&cursor, length);

	return text && length == strlen(name) && !memcmp(text, name, length);
}

static struct struct_type struct_at(const struct go_types *types, u64 address)
{
	struct cursor cursor = cursor_at(types, address);
	struct struct_type type = cursor_read(&cursor, struct struct_type);
	bool is_struct = (type.kind & KIND_MASK) == KIND_STRUCT &&
			 type.field_count == type.field_capacity && type.field_count <= FIELDS_MAX;

	return is_struct ? type : (struct struct_type){};
}

static bool find_field(const struct go_types *types, const struct struct_type *type, u64 among,
		       const char *name, struct struct_field *field)
{
	struct cursor cursor = cursor_at(types, type->fields);

	for (u64 i = 0; i < MIN(type->field_count, among); i++) {
		*field = cursor_read(&cursor, struct struct_field);
		if (is_named(types, field, name))
			return true;
	}
	return false;
}

/* The struct that starts with the member FIRST, and has the member OTHER. */
static struct struct_type struct_with(const struct go_types *types, const char *first,
				      const char *other)
{
	struct struct_field field;

	for (u64 at = 0; at < types->bytes.size; at += sizeof(u64)) {
		struct struct_type type = struct_at(types, types->address + at);

		if (find_field(types, &type, 1, first, &field) &&
		    find_field(types, &type, FIELDS_MAX, other, &field))
			return type;
	}
	return (struct struct_type){};
}

/* An offset is so small that the sum of two lies inside what is read of a g. */
static struct struct_field field_of(struct go_types *types, const struct struct_type *type,
				    const char *name)
{
	struct struct_field field;

	if (find_field(types, type, FIELDS_MAX, name, &field) && field.offset < G_SIZE_MAX / 2)
		return field;
	types->missing = types->missing ?: name;
	return (struct struct_field){};
}

static u32 inner_offset(struct go_types *types, const struct struct_type *type, const char *outer,
			const char *inner)
{
	struct struct_field field = field_of(types, type, outer);
	struct struct_type inner_type = struct_at(types, field.type);

	return field.offset + field_of(types, &inner_type, inner).offset;
}

struct error *go_layout_read(const struct elf_file *file, const struct go_table *table,
			     struct go_layout *layout)
{
	u64 size = MIN(table->end_types - table->types, TYPES_MAX);
	AUTO_FREE u64 *words = go_read_data(file, table->types, size);
	struct go_types types = {table->types, {(const u8 *)words, words ? size : 0}};
	struct struct_type g = struct_with(&types, "stack", "goid");
	struct struct_type m = struct_with(&types, "g0", "curg");
	struct struct_type channel = struct_with(&types, "qcount", "recvq");
	struct struct_type waiter = struct_with(&types, "g", "isSelect");

	*layout = (struct go_layout){
		.sp = inner_offset(&types, &g, "sched", "sp"),
		.pc = inner_offset(&types, &g, "sched", "pc"),
		.bp = inner_offset(&types, &g, "sched", "bp"),
		.status = field_of(&types, &g, "atomicstatus").offset,
		.number = field_of(&types, &g, "goid").offset,
		.turns = field_of(&types, &g, "trackingSeq").offset,
		.current_g = field_of(&types, &m, "curg").offset,
		.processor = field_of(&types, &m, "p").offset,
		.receivers = field_of(&types, &channel, "recvq").offset,
	};

	bool is_usual = inner_offset(&types, &g, "stack", "hi") == G_STACK_END &&
			field_of(&types, &g, "m").offset == G_THREAD &&
			inner_offset(&types, &g, "sched", "g") == G_SELF &&
			field_of(&types, &waiter, "next").offset == SUDOG_NEXT;

	if (types.missing)
		return error_new("its types lack the runtime's member '%s'", types.missing);
	return is_usual ? NULL : error_new("its runtime's structs are not as weir knows them");
}
