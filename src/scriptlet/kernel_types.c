#include "scriptlet/kernel_types.h"

#include "base/intern.h"

#include <bpf/btf.h>
#include <errno.h>

DEFINE_AUTO(struct btf_dump *, btf_dump__free)

struct selection {
	const struct btf *btf;
	const struct names *names;
	struct btf_dump *dump;
	struct buffer text;
	bool *reached;	      /* by type */
	struct table claimed; /* names that a type has been chosen for, by hash */
	struct table
		ordinary; /* the kernel's typedefs and enumerators that the scriptlet defines */
};

static void selection_deinit(struct selection *selection)
{
	cleanup_btf_dump__free(&selection->dump);
	buffer_deinit(&selection->text);
	free(selection->reached);
	table_deinit(&selection->claimed);
	table_deinit(&selection->ordinary);
}

static struct c_token name_at(const struct selection *selection, u32 offset)
{
	const char *name = btf__name_by_offset(selection->btf, offset);

	return (struct c_token){name, strlen(name)};
}

static void reach_members(struct selection *selection, const struct btf_type *type);

/* Declares a type, and whatever it points to. */
static void reach(struct selection *selection, u32 id)
{
	if (!id || selection->reached[id])
		return;
	selection->reached[id] = true;

	const struct btf_type *type = btf__type_by_id(selection->btf, id);

	if (type->name_off || btf_is_any_enum(type))
		btf_dump__dump_type(selection->dump, id);
	if (btf_is_composite(type))
		reach_members(selection, type);
	else if (btf_is_array(type))
		reach(selection, btf_array(type)->type);
	else if (btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type))
		reach(selection, type->type);
}

static void reach_members(struct selection *selection, const struct btf_type *type)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		struct c_token name = name_at(selection, member->name_off);

		if (!name.length || names_roles(selection->names, name) & NAME_MEMBER_USED)
			reach(selection, member->type);
	}
}

static bool refers_to(const struct btf_type *type, u32 id)
{
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
		if (btf_members(type)[i].type == id)
			return true;
	return (btf_is_typedef(type) || btf_is_mod(type)) && type->type == id;
}

/* An anonymous enum may be written inside another type, which must then be declared for it. */
static u32 declaration_of(const struct btf *btf, u32 id)
{
	if (btf__type_by_id(btf, id)->name_off)
		return id;
	for (u32 other = 1; other < btf__type_cnt(btf); other++)
		if (refers_to(btf__type_by_id(btf, other), id))
			return declaration_of(btf, other);
	return id;
}

/* Whether the scriptlet wants the kernel's meaning of a name. Of several, it gets the first. */
static bool claim(struct selection *selection, u32 name_offset, bool is_tag)
{
	struct c_token name = name_at(selection, name_offset);
	u32 roles = names_roles(selection->names, name);

	if (!roles)
		return false;

	u64 hash = hash_bytes(name.text, name.length);

	if (!is_tag && roles & NAME_DEFINED)
		table_put(&selection->ordinary, hash, selection);
	if (roles & (is_tag ? NAME_TAG_DEFINED : NAME_DEFINED))
		return false;
	return roles & (is_tag ? NAME_TAG_USED : NAME_USED) &&
	       !table_put(&selection->claimed, hash + is_tag, selection);
}

static bool is_wanted(struct selection *selection, const struct btf_type *type)
{
	if (btf_is_typedef(type))
		return claim(selection, type->name_off, false);
	if (!btf_is_composite(type) && !btf_is_any_enum(type))
		return false;

	bool wanted = type->name_off && claim(selection, type->name_off, true);

	for (int i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
		wanted |= claim(selection,
				btf_is_enum(type) ? btf_enum(type)[i].name_off
						  : btf_enum64(type)[i].name_off,
				false);
	return wanted;
}

static void add_without_clashes(struct selection *selection, struct buffer *header)
{
	const char *at = buffer_text(&selection->text), *copied = at;

	for (struct c_token last = {}, token; (token = token_next(&at)).length; last = token) {
		bool clashes = token_introduces_tag(last)
				       ? names_roles(selection->names, token) & NAME_TAG_DEFINED
				       : !!table_get(&selection->ordinary,
						     hash_bytes(token.text, token.length));

		if (clashes) {
			buffer_add(header, copied, at - copied);
			buffer_add_text(header, "___kernel");
			copied = at;
		}
	}
	buffer_add_text(header, copied);
}

__attribute__((format(printf, 2, 0))) static void collect(void *text, const char *format,
							  va_list arguments)
{
	AUTO_FREE char *piece = xvasprintf(format, arguments);

	buffer_add_text(text, piece);
}

struct error *kernel_types_write(const struct btf *btf, const struct names *names,
				 struct buffer *header)
{
	SCOPED(selection_deinit) struct selection selection = {btf, names};

	selection.reached = xcalloc(btf__type_cnt(btf), sizeof(bool));
	selection.dump = btf_dump__new(btf, collect, &selection.text, NULL);
	if (!selection.dump)
		return error_errno(errno, "cannot write the kernel's types as C");
	for (u32 id = 1; id < btf__type_cnt(btf); id++)
		if (is_wanted(&selection, btf__type_by_id(btf, id)))
			reach(&selection, declaration_of(btf, id));

	buffer_add_text(header, "#pragma clang attribute push "
				"(__attribute__((preserve_access_index)), apply_to = record)\n");
	add_without_clashes(&selection, header);
	buffer_add_text(header, "#pragma clang attribute pop\n");
	return NULL;
}
