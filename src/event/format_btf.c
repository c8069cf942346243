#include "event/format_btf.h"

#include "base/text.h"
#include "event/format_text.h"

#include <bpf/btf.h>

#define MAX_DEPTH 32
/* Empty structs add no field, so the number of fields does not bound the work. */
#define MAX_STEPS (16 * FORMAT_MAX_FIELDS)

struct walk {
	struct format *format;
	const struct btf *btf;
	u32 steps;
};

/* A value that is part of the record. */
struct part {
	u32 type;
	const char *name; /* NULL for the whole record and its anonymous members */
	u64 bit_offset;
	u32 bit_size; /* of a bit-field */
	u32 depth;
};

static const char *name_at(const struct btf *btf, u32 offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static void add_type_name(struct buffer *out, const struct btf *btf, u32 id, u32 depth)
{
	const struct btf_type *type = id && depth < MAX_DEPTH ? btf__type_by_id(btf, id) : NULL;

	if (!type || btf_is_func_proto(type)) {
		buffer_add_text(out, "void");
	} else if (btf_is_ptr(type)) {
		add_type_name(out, btf, type->type, depth + 1);
		buffer_add_text(out, out->data[out->size - 1] == '*' ? "*" : " *");
	} else if (btf_is_array(type)) {
		add_type_name(out, btf, btf_array(type)->type, depth + 1);
	} else if (btf_is_mod(type)) {
		if (btf_is_const(type))
			buffer_add_text(out, "const ");
		add_type_name(out, btf, type->type, depth + 1);
	} else {
		if (btf_is_any_enum(type))
			buffer_add_text(out, "enum ");
		else if (btf_is_union(type) || (btf_is_fwd(type) && btf_kflag(type)))
			buffer_add_text(out, "union ");
		else if (btf_is_struct(type) || btf_is_fwd(type))
			buffer_add_text(out, "struct ");
		buffer_add_text(out, type->name_off ? name_at(btf, type->name_off) : "anonymous");
	}
}

void btf_add_type_name(struct buffer *out, const struct btf *btf, u32 type)
{
	add_type_name(out, btf, type, 0);
}

/* Without typedefs and qualifiers; NULL for void and for a broken type. */
static const struct btf_type *bare_type(const struct btf *btf, u32 id)
{
	int bare = btf__resolve_type(btf, id);

	return bare > 0 ? btf__type_by_id(btf, bare) : NULL;
}

static enum field_kind scalar_kind(const struct btf_type *type)
{
	if (btf_is_ptr(type))
		return FIELD_POINTER;
	if (type->size > sizeof(u64) || __builtin_popcount(type->size) != 1)
		return FIELD_BYTES;
	if (btf_is_int(type))
		return btf_int_encoding(type) & BTF_INT_BOOL ? FIELD_BOOL : FIELD_INTEGER;
	if (btf_is_float(type) && type->size >= sizeof(float))
		return FIELD_FLOAT;
	return btf_is_any_enum(type) ? FIELD_ENUM : FIELD_BYTES;
}

static void add_enumerators(struct field *field, const struct btf *btf, const struct btf_type *type)
{
	field->is_signed = btf_kflag(type);
	for (u32 i = 0; i < btf_vlen(type); i++) {
		bool is_wide = btf_is_enum64(type);
		u32 name = is_wide ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;
		s64 value = is_wide	       ? (s64)btf_enum64_value(&btf_enum64(type)[i])
			    : field->is_signed ? btf_enum(type)[i].val
					       : (s64)(u32)btf_enum(type)[i].val;

		vector_push(&field->enumerators, {xstrdup(name_at(btf, name)), value});
	}
}

/* In the smallest integer that ends with its last byte, which even a packed struct has room for. */
static struct error *place_bit_field(struct field *field, const struct part *part)
{
	u64 end = ROUND_UP(part->bit_offset + part->bit_size, 8) / 8;

	for (field->size = 1; field->size < end - part->bit_offset / 8;)
		field->size *= 2;
	if (field->size > MIN(sizeof(u64), end))
		return error_new("the bit-field %s spans more than 8 bytes", field->name);
	field->offset = end - field->size;
	field->bit_offset = part->bit_offset - 8ULL * field->offset;
	field->bit_size = part->bit_size;
	return NULL;
}

/* In a file, the prefix of every format has fields of its own. */
static bool is_taken(const struct format *format, const char *name)
{
	return format_find(format, name) || text_is(name, "common_type") ||
	       text_is(name, "common_flags") || text_is(name, "common_preempt_count") ||
	       text_is(name, "common_pid");
}

/* One number of type SCALAR, or an array of them. */
static struct error *add_field(struct walk *walk, const struct part *part,
			       const struct btf_type *scalar, bool is_array)
{
	SCOPED(buffer_deinit) struct buffer name = {}, c_type = {};
	struct field field = {
		.kind = scalar_kind(scalar),
		.offset = part->bit_offset / 8,
		.size = btf__resolve_size(walk->btf, part->type),
		.is_signed = btf_is_int(scalar) && btf_int_encoding(scalar) & BTF_INT_SIGNED,
	};

	buffer_add_text(&name, part->name ?: "value");
	while (is_taken(walk->format, buffer_text(&name)))
		buffer_add_char(&name, '_');
	btf_add_type_name(&c_type, walk->btf, part->type);
	field.name = name.data;
	field.c_type = (char *)buffer_text(&c_type);
	if (is_array && btf_is_int(scalar) && text_is(name_at(walk->btf, scalar->name_off), "char"))
		field.kind = FIELD_STRING;
	else if (is_array && field.kind != FIELD_BYTES)
		field.element_size =
			btf_is_ptr(scalar) ? btf__pointer_size(walk->btf) : scalar->size;
	if (part->bit_size && !is_array)
		TRY(place_bit_field(&field, part));

	struct field *added = format_add(walk->format, &field);

	if (field.kind == FIELD_ENUM)
		add_enumerators(added, walk->btf, scalar);
	return NULL;
}

static struct error *add_part(struct walk *walk, const struct part *part);

static struct error *add_members(struct walk *walk, const struct part *whole,
				 const struct btf_type *type)
{
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const char *own = name_at(walk->btf, btf_members(type)[i].name_off);
		AUTO_FREE char *name = *own && whole->name ? xasprintf("%s_%s", whole->name, own)
							   : xstrdup(*own ? own : whole->name);
		struct part member = {
			.type = btf_members(type)[i].type,
			.name = name,
			.bit_offset = whole->bit_offset + btf_member_bit_offset(type, i),
			.bit_size = btf_member_bitfield_size(type, i),
			.depth = whole->depth + 1,
		};

		/* A bit-field without a name is padding. */
		if (*own || !member.bit_size)
			TRY(add_part(walk, &member));
	}
	return NULL;
}

static struct error *add_elements(struct walk *walk, const struct part *whole,
				  const struct btf_array *array)
{
	const struct btf_type *element = bare_type(walk->btf, array->type);

	if (element && !btf_is_array(element) && !btf_is_composite(element))
		return array->nelems ? add_field(walk, whole, element, true) : NULL;
	for (u32 i = 0; i < array->nelems; i++) {
		AUTO_FREE char *name = xasprintf("%s_%u", whole->name ?: "value", i);
		u64 offset = whole->bit_offset + 8 * btf__resolve_size(walk->btf, array->type) * i;

		TRY(add_part(walk, &(struct part){array->type, name, offset, 0, whole->depth + 1}));
	}
	return NULL;
}

static struct error *add_part(struct walk *walk, const struct part *part)
{
	const struct btf_type *type = bare_type(walk->btf, part->type);
	s64 size = btf__resolve_size(walk->btf, part->type);

	if (!type || size < 0)
		return error_new("%s has an incomplete type", part->name ?: "the record");
	if (part->bit_offset / 8 + size > FORMAT_MAX_SIZE)
		return error_new("%s is too large: a record has at most %d bytes",
				 part->name ?: "the record", FORMAT_MAX_SIZE);
	if (part->depth > MAX_DEPTH)
		return error_new("the type nests more than %d deep", MAX_DEPTH);
	if (walk->format->fields.count >= FORMAT_MAX_FIELDS || ++walk->steps > MAX_STEPS)
		return error_new("the type has more than %d fields", FORMAT_MAX_FIELDS);
	if (btf_is_composite(type) && !text_is(name_at(walk->btf, type->name_off), "in6_addr"))
		return add_members(walk, part, type);
	if (btf_is_array(type))
		return add_elements(walk, part, btf_array(type));
	return add_field(walk, part, type, false);
}

struct error *format_add_btf(struct format *format, const struct btf *btf, u32 type,
			     const char *name, u32 offset)
{
	TRY(add_part(&(struct walk){format, btf}, &(struct part){type, name, 8ULL * offset}));
	format->size = MAX(format->size, offset + btf__resolve_size(btf, type));
	return NULL;
}
