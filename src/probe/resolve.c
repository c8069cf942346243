/* The spellings of the command line and of libbpf's sections. */
#include "base/text.h"
#include "probe/kernel/syscall.h"
#include "probe/kernel/tracepoint.h"
#include "probe/user/binary.h"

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
	{"syscall", resolve_syscall},
	{"usdt", resolve_marker},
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

static struct error *refuse_return(const char *name, struct wish wish)
{
	if (wish.is_paired)
		return error_hint(
			error_usage(
				"%s is no function or system call, so it has no return to end a window",
				name),
			"name the two ends with --start and --stop");
	return error_usage("%s is no function or system call, so it has no %%return", name);
}

static struct error *resolve_kind(struct resolver *resolver, const struct kind *kind,
				  const char *text, struct wish wish, probe_vector *probes)
{
	bool is_one_place = kind->resolve == resolve_tracepoint ||
			    kind->resolve == resolve_raw_tracepoint ||
			    kind->resolve == resolve_marker;
	bool needs_return = wish.is_return || wish.is_paired;

	if (is_one_place && needs_return)
		return refuse_return(text, wish);
	/* A kretprobe misses returns, so it is used only if it is asked for by name. */
	wish.hook = needs_return && text_is(kind->word, "kprobe") ? 0 : kind->hook;
	wish.is_return |= kind->is_return;
	return kind->resolve(resolver, text + strcspn(text, ":/") + 1, wish, probes);
}

/* SYSTEM:EVENT or FILE:FUNCTION. */
static struct error *resolve_modified_sampler(struct resolver *resolver,
					      const struct sampler *sampler, const char *name,
					      struct wish wish, probe_vector *probes)
{
	const char *modifier = strchr(name, ':');

	if (wish.is_return || wish.is_paired)
		return refuse_return(name, wish);
	if (!text_is(modifier, ":u") && !text_is(modifier, ":k"))
		return error_usage("a sampler takes no modifiers but :u and :k, so not '%s'",
				   modifier);
	TRY(resolve_sampler(resolver, sampler, probes));

	struct probe *probe = *vector_last(probes);

	free(probe->name);
	probe->name = xstrdup(name);
	probe->sites.items[0].only_in = modifier[1] == 'u' ? MODE_OF_USER : MODE_OF_KERNEL;
	return NULL;
}

static struct error *resolve_two_names(struct resolver *resolver, const char *name,
				       struct wish wish, probe_vector *probes)
{
	AUTO_FREE char *first = xstrndup(name, strcspn(name, ":"));

	if (strchr(first, '/'))
		return resolve_user_function(resolver, name, wish, probes);

	AUTO(error_free)
	struct error *as_tracepoint = resolve_tracepoint(resolver, name, wish, probes);

	if (!as_tracepoint)
		return wish.is_return || wish.is_paired ? refuse_return(name, wish) : NULL;
	if (sampler_find(first))
		return resolve_modified_sampler(resolver, sampler_find(first), name, wish, probes);

	AUTO(error_free)
	struct error *as_function = resolve_user_function(resolver, name, wish, probes);

	if (!as_function || as_function->number != NO_SUCH_BINARY)
		return TAKE(as_function);
	if (as_tracepoint->number == ENOENT && !as_tracepoint->hint)
		return error_hint(TAKE(as_tracepoint),
				  "'weir list' shows the tracepoints; as for a user function, %s",
				  as_function->message);
	return TAKE(as_tracepoint);
}

static struct error *explain_absence(struct resolver *resolver, const char *name)
{
	struct suggestion suggestion = {name};
	const char *tracepoint = NULL;

	error_free(tracepoints_read(resolver));
	vector_each(known, &resolver->tracepoints)
		if (text_is(strchrnul(*known, ':') + !!strchr(*known, ':'), name))
			tracepoint = *known;
	for (const struct sampler *sampler = samplers; sampler->name; sampler++)
		suggestion_offer(&suggestion, sampler->name);
	syscall_each(call, ABI_NATIVE)
		suggestion_offer(&suggestion, call->name);
	vector_each(symbol, &resolver->kernel_symbols.all)
		suggestion_offer(&suggestion, symbol->name);

	struct error *error = error_unknown(
		tracepoint ?: suggestion.best,
		"unknown event '%s': it is no sampler, system call or kernel function", name);

	return error->hint
		       ? error
		       : error_hint(
				 error,
				 "a user function is spelled FILE:%s; 'weir list' shows the rest",
				 name);
}

static struct error *resolve_one_name(struct resolver *resolver, const char *name, struct wish wish,
				      probe_vector *probes)
{
	const struct sampler *sampler = sampler_find(name);

	if (sampler)
		return wish.is_return || wish.is_paired
			       ? refuse_return(name, wish)
			       : resolve_sampler(resolver, sampler, probes);
	if (text_is_glob(name) || syscall_find(ABI_NATIVE, name))
		return resolve_syscall(resolver, name, wish, probes);

	AUTO(error_free)
	struct error *error = resolve_kernel_function(resolver, name, wish, probes);

	return error && error->kind == ERROR_USAGE && error->number == ENOENT
		       ? explain_absence(resolver, name)
		       : TAKE(error);
}

static struct error *resolve_spelling(struct resolver *resolver, const char *spelling,
				      struct wish wish, probe_vector *probes)
{
	AUTO_FREE char *name = split_return(spelling, &wish);
	const struct kind *kind = kind_at(name, ':');

	if (kind)
		return resolve_kind(resolver, kind, name, wish, probes);
	if (strchr(name, ':'))
		return resolve_two_names(resolver, name, wish, probes);
	return resolve_one_name(resolver, name, wish, probes);
}

struct error *probe_resolve(struct resolver *resolver, const char *spelling, probe_vector *probes)
{
	return resolve_spelling(resolver, spelling, (struct wish){}, probes);
}

/* Moves a probe to the end of another vector. */
static void move_probe(probe_vector *from, size_t index, probe_vector *to)
{
	vector_push(to, from->items[index]);
	from->items[index] = from->items[--from->count];
}

struct error *probe_resolve_pair(struct resolver *resolver, const char *spelling,
				 probe_vector *entries, probe_vector *returns)
{
	SCOPED(probes_deinit) probe_vector starts = {};
	size_t first = returns->count;

	TRY(resolve_spelling(resolver, spelling, (struct wish){.is_paired = true}, &starts));
	if (starts.items[0]->is_return)
		return error_usage(
			"a window goes from a function's entry to its return, so name the function and not %s",
			spelling);
	TRY(resolve_spelling(resolver, spelling,
			     (struct wish){.is_paired = true, .is_return = true}, returns));

	/* A glob leaves out the functions whose returns cannot be probed. */
	for (size_t i = first; i < returns->count; i++) {
		AUTO_FREE char *name = split_return(returns->items[i]->spelling, &(struct wish){});
		size_t match = 0;

		while (match < starts.count && !text_is(starts.items[match]->spelling, name))
			match++;
		if (match == starts.count)
			return error_new("cannot probe the entry of %s", name);
		move_probe(&starts, match, entries);
	}
	return NULL;
}

struct error *probe_resolve_section(struct resolver *resolver, const char *section,
				    probe_vector *probes)
{
	const struct kind *kind = kind_at(section, '/');
	AUTO_FREE char *name = xstrdup(section);
	AUTO_FREE char *with_slash = xasprintf("%s/", section);

	if (!kind && kind_at(with_slash, '/'))
		return error_hint(
			error_usage("it does not say what to probe, which its loader would"),
			"write that behind a slash, as in uprobe/FILE:FUNCTION, or give "
			"--attach PROGRAM=FILE:FUNCTION");
	if (!kind || kind->resolve == resolve_syscall)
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

void probe_resolve_quietly(struct resolver *resolver, const char *spelling, probe_vector *probes)
{
	resolver->is_quiet = true;
	error_free(probe_resolve(resolver, spelling, probes));
	resolver->is_quiet = false;
}
