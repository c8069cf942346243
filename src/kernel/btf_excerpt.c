#include "kernel/btf_excerpt.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/table.h"
#include "base/vector.h"

#include <bpf/btf.h>
#include <errno.h>

DEFINE_AUTO(struct btf *, btf__free)

struct excerpt {
	const struct btf *kernel;
	u32 *new_ids;	     /* by the kernel's id; 0 if it is not wanted */
	VECTOR(u32) old_ids; /* in the order of the new ones */
};

/* What tells a type from its namesakes, without the "___flavor" that an object may add. */
static u64 key_of(const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off), *flavor = strstr(name, "___");

	return hash_bytes(name, flavor ? (size_t)(flavor - name) : strlen(name));
}

static void want(struct excerpt *excerpt, u32 *id)
{
	if (*id && !excerpt->new_ids[*id]) {
		vector_push(&excerpt->old_ids, *id);
		excerpt->new_ids[*id] = excerpt->old_ids.count;
	}
	*id = excerpt->new_ids[*id];
}

/* A relocation never goes through a pointer, so all of those become pointers to void. */
static void renumber(struct excerpt *excerpt, struct btf_type *type)
{
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		want(excerpt, &type->type);
	} else if (btf_is_array(type)) {
		want(excerpt, &btf_array(type)->type);
		want(excerpt, &btf_array(type)->index_type);
	} else if (btf_is_composite(type)) {
		for (u16 i = 0; i < btf_vlen(type); i++)
			want(excerpt, &btf_members(type)[i].type);
	}
}

static void want_namesakes(struct excerpt *excerpt, const struct btf *object)
{
	SCOPED(table_deinit) struct table names = {};

	for (u32 id = 1; id < btf__type_cnt(object); id++)
		table_put(&names, key_of(object, id), excerpt);
	table_remove(&names, 0);
	for (u32 id = 1; id < btf__type_cnt(excerpt->kernel); id++)
		if (table_get(&names, key_of(excerpt->kernel, id)))
			want(excerpt, &(u32){id});
}

static bool copy_types(struct excerpt *excerpt, struct btf *copy)
{
	for (size_t i = 0; i < excerpt->old_ids.count; i++) {
		int id = btf__add_type(copy, excerpt->kernel,
				       btf__type_by_id(excerpt->kernel, excerpt->old_ids.items[i]));

		if (id < 0)
			return false;
		renumber(excerpt, (struct btf_type *)btf__type_by_id(copy, id));
	}
	return true;
}

struct error *btf_excerpt_write(const struct btf *kernel, const struct btf *object, int fd)
{
	AUTO_FREE u32 *new_ids = xcalloc(btf__type_cnt(kernel), sizeof(*new_ids));
	AUTO(btf__free) struct btf *copy = btf__new_empty();
	struct excerpt excerpt = {kernel, new_ids};
	u32 size;

	want_namesakes(&excerpt, object);

	const void *bytes = copy && copy_types(&excerpt, copy) ? btf__raw_data(copy, &size) : NULL;

	vector_deinit(&excerpt.old_ids);
	return bytes ? file_write_all(fd, "the kernel's types", bytes, size)
		     : error_errno(errno, "cannot copy the kernel's types");
}
