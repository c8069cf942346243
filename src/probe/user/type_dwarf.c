#include "probe/user/debug_info.h"

#include <dwarf.h>

/* Hostile DWARF can make a type its own target. */
#define TYPE_DEPTH_MAX 32
#define DIMENSIONS_MAX 8

u64 dwarf_number(Dwarf_Die *die, unsigned attribute, u64 fallback)
{
	Dwarf_Attribute found;
	Dwarf_Word number;
	bool flag;

	if (!dwarf_attr_integrate(die, attribute, &found))
		return fallback;
	if (!dwarf_formudata(&found, &number))
		return number;
	return dwarf_formflag(&found, &flag) ? fallback : flag;
}

bool dwarf_has_own_convention(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return language == DW_LANG_Rust || language == DW_LANG_Go || language == DW_LANG_Swift;
}

static u64 member_bit_offset(Dwarf_Die *member, const struct type *type, u32 bit_size)
{
	u64 offset = 8 * dwarf_number(member, DW_AT_data_member_location, 0);

	if (!dwarf_hasattr(member, DW_AT_bit_offset))
		return dwarf_number(member, DW_AT_data_bit_offset, offset);
	/* Before DWARF 4, bits were counted from the most significant. */
	return offset + 8 * dwarf_number(member, DW_AT_byte_size, type->size) -
	       dwarf_number(member, DW_AT_bit_offset, 0) - bit_size;
}

static void list_members(struct pool *pool, const struct type *type, member_vector *members)
{
	Dwarf_Die record = *(const Dwarf_Die *)type->source, child;

	dwarf_each_child(&child, &record)
	{
		int tag = dwarf_tag(&child);

		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&child, DW_AT_declaration) ||
		    dwarf_hasattr(&child, DW_AT_virtuality))
			continue;

		const struct type *own = type_from_dwarf(pool, &child);
		u32 bit_size = dwarf_number(&child, DW_AT_bit_size, 0);

		vector_push(members, {dwarf_diename(&child), own,
				      member_bit_offset(&child, own, bit_size), bit_size});
	}
}

static void read_record(struct pool *pool, Dwarf_Die *die, struct type *type)
{
	Dwarf_Die child;

	type->kind = TYPE_RECORD;
	type->name =
		pool_printf(pool, "%s %s", dwarf_tag(die) == DW_TAG_union_type ? "union" : "struct",
			    type->name);
	if (dwarf_hasattr(die, DW_AT_declaration))
		return;
	type->list_members = list_members;
	type->source = pool_keep(pool, xmemdup(die, sizeof(*die)));
	type->is_class = dwarf_has_own_convention(die);
	dwarf_each_child(&child, die) type->is_class |=
		dwarf_tag(&child) == DW_TAG_subprogram || dwarf_tag(&child) == DW_TAG_inheritance;
}

static void read_enum(struct pool *pool, Dwarf_Die *die, struct type *type)
{
	VECTOR(struct enumerator) all = {};
	Dwarf_Die child;

	type->kind = TYPE_ENUM;
	type->name = pool_printf(pool, "enum %s", type->name);
	dwarf_each_child(&child, die)
	{
		if (dwarf_tag(&child) == DW_TAG_enumerator && dwarf_diename(&child)) {
			s64 value = dwarf_number(&child, DW_AT_const_value, 0);

			vector_push(&all, {(char *)dwarf_diename(&child), value});
			type->is_signed |= value < 0;
		}
	}
	type->enumerators = pool_keep(pool, all.items);
	type->enumerator_count = all.count;
}

static const struct type *read_definition(struct pool *pool, Dwarf_Die *die)
{
	struct type *type = pool_keep(pool, NEW(struct type, .name = dwarf_diename(die) ?: "{...}",
						.size = dwarf_number(die, DW_AT_byte_size, 0)));
	u64 encoding = dwarf_number(die, DW_AT_encoding, 0);

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	if (dwarf_tag(die) == DW_TAG_enumeration_type)
		read_enum(pool, die, type);
	else if (dwarf_tag(die) != DW_TAG_base_type)
		read_record(pool, die, type);
	else if (encoding == DW_ATE_float)
		type->kind = TYPE_FLOAT;
	else if (encoding != DW_ATE_complex_float)
		type->kind = encoding == DW_ATE_boolean ? TYPE_BOOL : TYPE_INTEGER;
	return type;
}

static const struct type *read_array(struct pool *pool, Dwarf_Die *die, const struct type *type)
{
	u32 counts[DIMENSIONS_MAX];
	size_t dimensions = 0;
	Dwarf_Die range;

	dwarf_each_child(&range, die) if (dwarf_tag(&range) == DW_TAG_subrange_type &&
					  dimensions < DIMENSIONS_MAX) counts[dimensions++] =
		dwarf_number(&range, DW_AT_count, dwarf_number(&range, DW_AT_upper_bound, -1) + 1);
	while (dimensions)
		type = type_array(pool, type, counts[--dimensions]);
	return type;
}

static const struct type *read_type(struct pool *pool, Dwarf_Die *die, int depth);

static const struct type *read_type_of(struct pool *pool, Dwarf_Die *owner, int depth)
{
	Dwarf_Attribute attribute;
	Dwarf_Die die;

	if (depth > TYPE_DEPTH_MAX ||
	    !dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), &die))
		return &type_void;
	return read_type(pool, &die, depth + 1);
}

static const struct type *read_pointer(struct pool *pool, Dwarf_Die *die, int depth)
{
	struct type *pointer = (struct type *)type_pointer(pool, read_type_of(pool, die, depth));
	Dwarf_Die unit;
	u8 size;

	if (dwarf_diecu(die, &unit, &size, NULL))
		pointer->size = size;
	return pointer;
}

static const struct type *read_type(struct pool *pool, Dwarf_Die *die, int depth)
{
	const struct type *inner;
	Dwarf_Attribute attribute;
	Dwarf_Die whole;

	/* With -fdebug-types-section, a stub stands for a definition in a unit of its own. */
	if (dwarf_formref_die(dwarf_attr(die, DW_AT_signature, &attribute), &whole))
		die = &whole;

	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		return read_definition(pool, die);
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return read_pointer(pool, die, depth);
	case DW_TAG_array_type:
		return read_array(pool, die, read_type_of(pool, die, depth));
	case DW_TAG_typedef:
		inner = read_type_of(pool, die, depth);
		return type_renamed(pool, inner, dwarf_diename(die) ?: inner->name);
	case DW_TAG_const_type:
		inner = read_type_of(pool, die, depth);
		if (inner->target)
			return inner;
		return type_renamed(pool, inner, pool_printf(pool, "const %s", inner->name));
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return read_type_of(pool, die, depth);
	default:
		return &type_void;
	}
}

const struct type *type_from_dwarf(struct pool *pool, Dwarf_Die *owner)
{
	return read_type_of(pool, owner, 0);
}

const struct type *type_defined_by(struct pool *pool, Dwarf_Die *die)
{
	return read_type(pool, die, 0);
}
