/* The spellings of the command line and of libbpf's sections. */
#include "base/text.h"
#include "probe/binary.h"
#include "probe/debug_info.h"
#include "probe/resolver.h"

#include <bpf/btf.h>
#include <errno.h>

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
	interner_deinit(&resolver->warnings);
	pool_deinit(&resolver->pool);
	free(resolver);
}

static const struct type *find_named_type(const struct probe *probe, const char *name)
{
	const struct type *type = type_builtin(name);
	struct btf *btf;

	if (!type && probe->debug_info)
		type = debug_info_type(probe->debug_info, name);
	if (type || !probe->resolver->kernel)
		return type;

	AUTO(error_free) struct error *error = kernel_btf(probe->resolver->kernel, &btf);

	return error ? NULL : type_named_in_btf(&probe->resolver->pool, btf, name);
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

static struct error *resolve_sampler(struct resolver *resolver, const struct sampler *sampler,
				     probe_vector *probes)
{
	TRY(sampler_require(sampler));

	struct probe *probe =
		probe_add(resolver, probes, xstrdup(sampler->name), xstrdup(sampler->name));

	format_free(TAKE(probe->format));
	probe->sampler = sampler;
	probe_add_site(probe, &(struct site){HOOK_SAMPLER, .target = probe->name});
	return NULL;
}

/* A spelling has a colon after these words, and a section a slash. */
static const struct kind {
	const char *word;
	struct error *(*resolve)(struct resolver *resolver, const char *name, struct wish wish,
				 probe_vector *probes);
	enum hook hook;
	bool is_return;
} kinds[] = {
	{"tracepoint", resolve_tracepoint},
	{"tp", resolve_tracepoint},
	{"tp_btf", resolve_raw_tracepoint, HOOK_TP_BTF},
	{"raw_tp", resolve_raw_tracepoint, HOOK_RAW_TRACEPOINT},
	{"raw_tracepoint", resolve_raw_tracepoint, HOOK_RAW_TRACEPOINT},
	{"kprobe", resolve_kernel_function, HOOK_KPROBE},
	{"kretprobe", resolve_kernel_function, HOOK_KPROBE, true},
	{"fentry", resolve_kernel_function, HOOK_FENTRY},
	{"fexit", resolve_kernel_function, HOOK_FENTRY, true},
	{"ksyscall", resolve_syscall_function, HOOK_KPROBE},
	{"kretsyscall", resolve_syscall_function, HOOK_KPROBE, true},
	{"uprobe", resolve_user_function},
	{"uretprobe", resolve_user_function, .is_return = true},
	{},
};

static const struct kind *kind_at(const char *text, char separator)
{
	for (const struct kind *kind = kinds; kind->word; kind++) {
		const char *rest = text_after(text, kind->word);

		if (rest && separator == '/')
			rest = text_after(rest, ".s") ?: rest;
		if (rest && *rest == separator)
			return kind;
	}
	return NULL;
}

static struct error *resolve_kind(struct resolver *resolver, const struct kind *kind,
				  const char *text, struct wish wish, probe_vector *probes)
{
	wish.hook = kind->hook;
	wish.is_return |= kind->is_return;
	return kind->resolve(resolver, text + strcspn(text, ":/") + 1, wish, probes);
}

/* SYSTEM:EVENT or FILE:FUNCTION. */
static struct error *resolve_pair_of_names(struct resolver *resolver, const char *name,
					   struct wish wish, probe_vector *probes)
{
	if (wish.is_return || memchr(name, '/', strcspn(name, ":")))
		return resolve_user_function(resolver, name, wish, probes);

	AUTO(error_free)
	struct error *as_tracepoint = resolve_tracepoint(resolver, name, wish, probes);

	if (!as_tracepoint)
		return NULL;

	AUTO(error_free)
	struct error *as_function = resolve_user_function(resolver, name, wish, probes);

	if (!as_function || as_function->number != NO_SUCH_BINARY)
		return TAKE(as_function);
	if (as_tracepoint->number == ENOENT && !as_tracepoint->hint)
		return error_hint(TAKE(as_tracepoint),
				  "'weir list' shows the tracepoints; as for a "
				  "user function, %s",
				  as_function->message);
	return TAKE(as_tracepoint);
}

struct error *probe_resolve(struct resolver *resolver, const char *spelling, probe_vector *probes)
{
	struct wish wish = {.is_return = text_ends_with(spelling, "%return")};
	AUTO_FREE char *name =
		xstrndup(spelling, strlen(spelling) - (wish.is_return ? strlen("%return") : 0));
	const struct kind *kind = kind_at(name, ':');
	const struct sampler *sampler = sampler_find(spelling);

	if (sampler)
		return resolve_sampler(resolver, sampler, probes);
	if (kind)
		return resolve_kind(resolver, kind, name, wish, probes);
	if (strchr(name, ':'))
		return resolve_pair_of_names(resolver, name, wish, probes);
	return resolve_kernel_function(resolver, name, wish, probes);
}

struct error *probe_resolve_section(struct resolver *resolver, const char *section,
				    probe_vector *probes)
{
	const struct kind *kind = kind_at(section, '/');
	AUTO_FREE char *name = xstrdup(section);

	if (!kind)
		return error_hint(
			error_usage("unknown kind of section '%s'", section),
			"the kinds are tp/, tp_btf/, raw_tp/, kprobe/, kretprobe/, ksyscall/, "
			"kretsyscall/, fentry/, fexit/, uprobe/, uretprobe/ and usdt/");
	if (kind->resolve == resolve_tracepoint) {
		char *slash = strchr(name + strlen(kind->word) + 1, '/');

		if (slash)
			*slash = ':';
	}
	return resolve_kind(resolver, kind, name, (struct wish){.is_section = true}, probes);
}
