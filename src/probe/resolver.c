#include "probe/resolver.h"

#include "base/log.h"
#include "base/text.h"
#include "probe/user/binary.h"
#include "probe/user/debug_info.h"

#include <bpf/btf.h>

#define SEARCHES_BEFORE_INDEX 8

struct resolver *resolver_new(struct kernel *kernel, const struct probe_target *target)
{
	return NEW(struct resolver, kernel, target);
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	vector_each(binary, &resolver->binaries)
		binary_free(*binary);
	vector_each(module, &resolver->modules) {
		free(module->name);
		btf__free(module->btf);
		if (module->fd >= 0)
			close(module->fd);
	}
	vector_deinit(&resolver->binaries);
	vector_deinit(&resolver->modules);
	strings_deinit(&resolver->tracepoints);
	strings_deinit(&resolver->traceable);
	symbol_table_deinit(&resolver->kernel_symbols);
	table_deinit(&resolver->btf_names);
	interner_deinit(&resolver->warnings);
	pool_deinit(&resolver->pool);
	free(resolver);
}

const struct btf *resolver_btf(struct resolver *resolver)
{
	struct btf *btf = NULL;

	if (resolver->kernel)
		error_free(kernel_btf(resolver->kernel, &btf));
	return btf;
}

/* What C puts before a type's name; NULL for a type that is never sought. */
static const char *keyword_of(const struct btf_type *type)
{
	if (btf_is_composite(type))
		return btf_is_struct(type) ? "struct " : "union ";
	if (btf_is_any_enum(type))
		return "enum ";
	return btf_is_func(type) || btf_is_typedef(type) ? "" : NULL;
}

static u64 name_key(const char *name, size_t keyword_length)
{
	return hash_bytes(name, strlen(name)) + keyword_length;
}

/* A search looks at every type, which suits the usual few names. A glob is worth an index. */
u32 resolver_find_btf(struct resolver *resolver, const char *name)
{
	const struct btf *btf = resolver_btf(resolver);
	const char *space = strchr(name, ' '), *bare = space ? space + 1 : name;
	bool indexes = ++resolver->btf_searches > SEARCHES_BEFORE_INDEX;
	u32 count = btf && !resolver->btf_names.count ? btf__type_cnt(btf) : 0;

	for (u32 id = 1; id < count; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *keyword = keyword_of(type),
			   *known = btf__name_by_offset(btf, type->name_off);

		if (!keyword)
			continue;
		if (!indexes && text_is(known, bare) && text_after(name, keyword) == bare)
			return id;

		u64 key = indexes ? name_key(known, strlen(keyword)) : 0;

		if (indexes && !table_get(&resolver->btf_names, key))
			table_put(&resolver->btf_names, key, (void *)(uintptr_t)id);
	}
	return (uintptr_t)table_get(&resolver->btf_names, name_key(bare, bare - name));
}

static const struct type *find_named_type(const struct probe *probe, const char *name)
{
	struct resolver *resolver = probe->resolver;
	const struct type *type = type_builtin(name);

	if (!type && probe->binary && binary_debug_info(resolver, probe->binary))
		type = debug_info_type(probe->binary->debug_info, name);
	if (type)
		return type;

	const struct btf *btf = resolver_btf(resolver);
	u32 id = resolver_find_btf(resolver, name);

	return id && !btf_is_func(btf__type_by_id(btf, id))
		       ? type_from_btf(&resolver->pool, btf, id)
		       : NULL;
}

const struct type *probe_find_type(const struct probe *probe, const char *declaration)
{
	SCOPED(buffer_deinit) struct buffer name = {};
	AUTO_FREE char *words = xstrndup(declaration, strcspn(declaration, "*"));

	for (char *rest = words, *word; (word = strsep(&rest, " "));)
		if (*word && !text_is(word, "const") && !text_is(word, "volatile"))
			buffer_printf(&name, "%s%s", name.size ? " " : "", word);

	const struct type *type = find_named_type(probe, buffer_text(&name));

	for (const char *at = declaration; type && (at = strchr(at, '*')); at++)
		type = type_pointer(&probe->resolver->pool, type);
	return type;
}

void resolver_warn(struct resolver *resolver, const char *format, ...)
{
	va_list arguments;

	if (resolver->is_quiet)
		return;
	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);

	size_t said = resolver->warnings.by_number.count;

	if (intern(&resolver->warnings, text, strlen(text)) == said)
		log_warning("%s", text);
}

struct error *error_unknown(const char *nearest, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);

	struct error *error = error_usage("%s", text);

	error->number = ENOENT;
	return nearest ? error_hint(error, "did you mean '%s'?", nearest) : error;
}
