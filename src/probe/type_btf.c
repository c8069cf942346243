#include "probe/type.h"

#include <bpf/btf.h>

static void list_members(struct pool *pool, const struct type *type, member_vector *members)
{
	const struct btf *btf = type->source;
	const struct btf_type *record = btf__type_by_id(btf, type->id);

	for (u32 i = 0; i < btf_vlen(record); i++) {
		const struct btf_member *member = &btf_members(record)[i];

		vector_push(members,
			    {
				    .name = member->name_off
						    ? btf__name_by_offset(btf, member->name_off)
						    : NULL,
				    .type = type_from_btf(pool, btf, member->type),
				    .bit_offset = btf_member_bit_offset(record, i),
				    .bit_size = btf_member_bitfield_size(record, i),
			    });
	}
}

static void read_enumerators(struct pool *pool, const struct btf *btf, const struct btf_type *from,
			     struct type *type)
{
	struct enumerator *all = pool_keep(pool, xcalloc(btf_vlen(from) + 1, sizeof(*all)));

	type->is_signed = btf_kflag(from);
	for (u32 i = 0; i < btf_vlen(from); i++) {
		u32 name;

		if (btf_is_enum64(from)) {
			name = btf_enum64(from)[i].name_off;
			all[i].value = btf_enum64_value(&btf_enum64(from)[i]);
		} else {
			s32 value = btf_enum(from)[i].val;

			name = btf_enum(from)[i].name_off;
			all[i].value = type->is_signed ? value : (s64)(u32)value;
		}
		all[i].name = (char *)btf__name_by_offset(btf, name);
	}
	type->enumerators = all;
	type->enumerator_count = btf_vlen(from);
}

static const struct type *defined_type(struct pool *pool, const struct btf *btf, u32 id)
{
	const struct btf_type *from = btf__type_by_id(btf, id);
	const char *name = from->name_off ? btf__name_by_offset(btf, from->name_off) : "{...}";
	struct type *type = pool_keep(pool, NEW(struct type, .name = name, .size = from->size));

	if (btf_is_int(from)) {
		type->kind = btf_int_encoding(from) & BTF_INT_BOOL ? TYPE_BOOL : TYPE_INTEGER;
		type->is_signed = btf_int_encoding(from) & BTF_INT_SIGNED;
	} else if (btf_is_float(from)) {
		type->kind = TYPE_FLOAT;
	} else if (btf_is_any_enum(from)) {
		type->kind = TYPE_ENUM;
		type->name = pool_printf(pool, "enum %s", name);
		read_enumerators(pool, btf, from, type);
	} else {
		type->kind = TYPE_RECORD;
		type->name =
			pool_printf(pool, "%s %s", btf_is_union(from) ? "union" : "struct", name);
		type->list_members = btf_is_fwd(from) ? NULL : list_members;
		type->source = btf;
		type->id = id;
	}
	return type;
}

const struct type *type_from_btf(struct pool *pool, const struct btf *btf, u32 id)
{
	const struct btf_type *from = btf__type_by_id(btf, id);
	const struct type *inner;

	switch (btf_kind(from)) {
	case BTF_KIND_UNKN:
	case BTF_KIND_FUNC_PROTO:
		return &type_void;
	case BTF_KIND_PTR:
		return type_pointer(pool, type_from_btf(pool, btf, from->type));
	case BTF_KIND_ARRAY:
		return type_array(pool, type_from_btf(pool, btf, btf_array(from)->type),
				  btf_array(from)->nelems);
	case BTF_KIND_TYPEDEF:
		return type_renamed(pool, type_from_btf(pool, btf, from->type),
				    btf__name_by_offset(btf, from->name_off));
	case BTF_KIND_CONST:
		inner = type_from_btf(pool, btf, from->type);
		if (inner->target)
			return inner;
		return type_renamed(pool, inner, pool_printf(pool, "const %s", inner->name));
	case BTF_KIND_VOLATILE:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
		return type_from_btf(pool, btf, from->type);
	default:
		return defined_type(pool, btf, id);
	}
}
