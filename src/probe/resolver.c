#include "probe/resolver.h"

#include "base/log.h"
#include "base/text.h"
#include "probe/binary.h"
#include "probe/debug_info.h"

#include <bpf/btf.h>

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

/* libbpf looks at every type for each name, which is too slow for a glob. */
u32 resolver_find_btf(struct resolver *resolver, const char *name)
{
	const struct btf *btf = resolver_btf(resolver);
	struct table *names = &resolver->btf_names;

	for (u32 id = btf && !names->count ? btf__type_cnt(btf) - 1 : 0; id; id--) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *known = btf__name_by_offset(btf, type->name_off);

		if (btf_is_func(type) || btf_is_typedef(type))
			table_put(names, hash_bytes(known, strlen(known)), (void *)(uintptr_t)id);
	}
	return (uintptr_t)table_get(names, hash_bytes(name, strlen(name)));
}

static const struct type *find_named_type(const struct probe *probe, const char *name)
{
	struct resolver *resolver = probe->resolver;
	const struct type *type = type_builtin(name);

	if (!type && probe->binary && binary_debug_info(resolver, probe->binary))
		type = debug_info_type(probe->binary->debug_info, name);
	if (!type && resolver_btf(resolver))
		type = type_named_in_btf(&resolver->pool, resolver_btf(resolver), name);
	return type;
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
