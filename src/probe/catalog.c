#include "probe/catalog.h"

#include "base/text.h"
#include "kernel/privilege.h"
#include "probe/kernel/function.h"
#include "probe/kernel/syscall.h"
#include "probe/kernel/tracepoint.h"
#include "probe/user/debug_info.h"
#include "probe/user/marker.h"
#include "probe/user/names.h"

struct listing {
	struct resolver *resolver;
	struct pool *pool;
	entry_vector *entries;
};

void entries_deinit(entry_vector *entries)
{
	vector_each(entry, entries)
		vector_deinit(&entry->fields);
	vector_deinit(entries);
}

static struct entry *add_entry(const struct listing *listing, enum entry_kind kind,
			       const char *prefix, const char *name)
{
	return vector_push(listing->entries,
			   {kind, pool_printf(listing->pool, "%s%s", prefix, name)});
}

static void set_signature(struct entry *entry, const struct signature *signature)
{
	entry->is_typed = signature->result;
	entry->is_variadic = signature->is_variadic;
	entry->result = signature->result;
	vector_each(parameter, &signature->parameters)
		vector_push(&entry->fields, {parameter->name, parameter->type});
}

static void set_format(const struct listing *listing, struct entry *entry,
		       const struct format *format)
{
	const struct probe scope = {.resolver = listing->resolver};

	entry->is_typed = true;
	vector_each(field, &format->fields)
		if (!text_is(field->name, SYSCALL_NUMBER_FIELD))
			vector_push(&entry->fields, {pool_printf(listing->pool, "%s", field->name),
						     tracepoint_field_type(&scope, field)});
}

static struct error *list_samplers(const struct listing *listing, const char *glob)
{
	AUTO(error_free) struct error *unprivileged = privilege_require();

	for (const struct sampler *sampler = samplers; sampler->name; sampler++) {
		if (!text_matches(sampler->name, glob) &&
		    !(sampler->alias && text_matches(sampler->alias, glob)))
			continue;

		AUTO(error_free)
		struct error *absent = unprivileged ? NULL : sampler_require(sampler);

		add_entry(listing, ENTRY_SAMPLER, "", sampler->name)->note =
			pool_printf(listing->pool, "%s%s%s%s", sampler->description,
				    sampler->alias ? "; also called " : "", sampler->alias ?: "",
				    absent ? "; not on this machine" : "");
	}
	return NULL;
}

static struct error *list_syscalls(const struct listing *listing, const char *glob)
{
	syscall_each(call, ABI_NATIVE) {
		if (!text_matches(call->name, glob))
			continue;

		AUTO(format_free)
		struct format *format = syscall_format(listing->resolver, call, false);

		set_format(listing, add_entry(listing, ENTRY_SYSCALL, "", call->name), format);
	}
	return NULL;
}

static struct error *list_tracepoints(const struct listing *listing, const char *glob)
{
	TRY(tracepoints_read(listing->resolver));
	vector_each(name, &listing->resolver->tracepoints) {
		AUTO(format_free) struct format *format = NULL;
		const char *colon = strchr(*name, ':');

		if (!colon || (!text_matches(*name, glob) && !text_matches(colon + 1, glob)))
			continue;

		struct entry *entry = add_entry(listing, ENTRY_TRACEPOINT, "", *name);

		error_free(tracepoint_format(listing->resolver, *name, &format, NULL));
		if (format)
			set_format(listing, entry, format);
	}
	return NULL;
}

static struct error *list_raw_tracepoints(const struct listing *listing, const char *glob)
{
	SCOPED(probes_deinit) probe_vector probes = {};

	TRY(resolve_raw_tracepoint(listing->resolver, glob, (struct wish){.hook = HOOK_TP_BTF},
				   &probes));
	vector_each(probe, &probes) {
		struct entry *entry = add_entry(listing, ENTRY_TRACEPOINT, "", (*probe)->spelling);

		entry->is_typed = true;
		vector_each(field, &(*probe)->format->fields) {
			const struct value *value = probe_value(*probe, field->name);

			vector_push(&entry->fields, {value->name, value->type});
		}
	}
	return NULL;
}

static int compare_symbols(const void *a, const void *b)
{
	return strcmp(((const struct symbol *)a)->name, ((const struct symbol *)b)->name);
}

static void find_traceable(const struct listing *listing, const char *glob,
			   struct symbol_table *found)
{
	const string_vector *traceable = &listing->resolver->traceable;

	vector_each(symbol, &listing->resolver->kernel_symbols.all) {
		AUTO_FREE char *name =
			xstrndup(symbol->name, name_length_without_clone(symbol->name));
		char **known = text_matches(name, glob)
				       ? bsearch(&name, traceable->items, traceable->count,
						 sizeof(name), compare_names)
				       : NULL;

		if (known)
			vector_push(&found->all, {.name = *known, .version = symbol->version});
	}
	vector_sort(&found->all, compare_symbols);
}

static struct error *list_kernel_functions(const struct listing *listing, const char *glob)
{
	SCOPED(symbol_table_deinit) struct symbol_table found = {};
	struct resolver *resolver = listing->resolver;
	AUTO(error_free)
	struct error *no_kprobes = kernel_require(resolver->kernel, FEATURE_KPROBES);

	TRY(kernel_functions_read(resolver, true));
	find_traceable(listing, glob, &found);
	vector_each(symbol, &found.all) {
		SCOPED(signature_deinit) struct signature signature = {};

		if (symbol > found.all.items && symbol->name == symbol[-1].name)
			continue;

		struct entry *entry =
			add_entry(listing, ENTRY_KERNEL_FUNCTION, "kprobe:", symbol->name);

		kernel_function_signature(resolver, symbol->name, symbol->version, &signature);
		set_signature(entry, &signature);
		entry->note = symbol->version ? pool_printf(listing->pool, "in the module %s",
							    symbol->version)
					      : NULL;
	}
	if (found.all.count && no_kprobes && !kernel_has(resolver->kernel, FEATURE_FENTRY))
		resolver_warn(resolver, "kernel functions are listed, but cannot be probed: %s",
			      no_kprobes->message);
	return NULL;
}

/* A name that is no glob stands for all that contain it. */
static const char *widened(const struct listing *listing, const char *pattern)
{
	return text_is_glob(pattern) ? pattern : pool_printf(listing->pool, "*%s*", pattern);
}

static const char *function_note(const struct listing *listing,
				 const struct user_function *function)
{
	SCOPED(buffer_deinit) struct buffer note = {};

	vector_each(copy, &function->copies) {
		const struct symbol *symbol = copy->symbol;

		if (symbol->version)
			buffer_printf(&note, "; @%s", symbol->version);
		if (strstr(symbol->name, ".isra.") || strstr(symbol->name, ".constprop."))
			buffer_printf(&note, "; compiled as %s", symbol->name);
		if (symbol->is_ifunc)
			buffer_add_text(&note, "; chosen when a program starts");
	}
	return note.size ? pool_printf(listing->pool, "%s", buffer_text(&note) + strlen("; "))
			 : NULL;
}

static void list_functions_in(const struct listing *listing, const binary_vector *binaries,
			      const char *prefix, const char *pattern)
{
	SCOPED(user_functions_deinit) user_function_vector functions = {};

	user_functions_find(binaries, pattern, &functions);
	if (!functions.count)
		user_functions_find(binaries, widened(listing, pattern), &functions);
	vector_each(function, &functions) {
		SCOPED(signature_deinit) struct signature signature = {};
		const struct copy *copy = function->copies.items;
		struct debug_info *info = binary_debug_info(listing->resolver, copy->binary);
		struct entry *entry =
			add_entry(listing, ENTRY_USER_FUNCTION, prefix, function->full_name);

		if (info && !copy->symbol->is_ifunc)
			debug_info_signature(info, copy->symbol->address, true,
					     copy->binary->convention, &signature);
		set_signature(entry, &signature);
		entry->note = function_note(listing, function);
	}
}

static void list_markers_in(const struct listing *listing, const binary_vector *binaries,
			    const char *prefix, const char *pattern)
{
	SCOPED(vector_deinit) marker_vector markers = {};

	markers_find(binaries, widened(listing, pattern), &markers);
	vector_each(marker, &markers) {
		if (marker > markers.items && markers_share_name(marker, marker - 1))
			continue;

		struct entry *entry = add_entry(listing, ENTRY_MARKER, "usdt:",
						pool_printf(listing->pool, "%s%s:%s", prefix,
							    marker->provider, marker->name));
		const char *rest = marker->arguments;

		entry->is_typed = true;
		for (struct value_location at; (at = marker_next_argument(marker, &rest)).size;)
			vector_push(&entry->fields,
				    {argument_name(listing->resolver, entry->fields.count),
				     type_integer(at.size, at.is_signed)});
	}
}

/* TEXT is FILE, FILE: or FILE:PATTERN. */
static struct error *list_file(const struct listing *listing, const char *text, bool functions,
			       bool markers)
{
	SCOPED(vector_deinit) binary_vector binaries = {};
	const char *pattern;

	if (text_ends_with(text, ":") || !strchr(text, ':') || !access(text, F_OK))
		text = pool_printf(listing->pool, "%s%s*", text,
				   text_ends_with(text, ":") ? "" : ":");
	TRY(binaries_find_before_colon(listing->resolver, text, &binaries, &pattern));

	AUTO_FREE char *prefix = xstrndup(text, pattern - text);

	if (functions)
		list_functions_in(listing, &binaries, prefix, pattern);
	if (markers)
		list_markers_in(listing, &binaries, prefix, pattern);
	if (!listing->entries->count && text_is(pattern, "*"))
		return error_new(
			"%s has no %s", binaries.items[0]->name,
			functions
				? "named functions: it is stripped, and no debug file was found for it"
				: "USDT markers");
	return NULL;
}

static struct error *list_user_functions(const struct listing *listing, const char *text)
{
	return list_file(listing, text, true, false);
}

static struct error *list_markers(const struct listing *listing, const char *text)
{
	return list_file(listing, text, false, true);
}

static const struct group {
	const char *prefix;
	struct error *(*list)(const struct listing *listing, const char *pattern);
	enum {
		ALWAYS,
		WITH_PATTERN,
		BY_PREFIX,
		IN_FILE
	} when;
} groups[] = {
	{"sampler:", list_samplers, ALWAYS},
	{"syscall:", list_syscalls, ALWAYS},
	{"tracepoint:", list_tracepoints, ALWAYS},
	{"kprobe:", list_kernel_functions, WITH_PATTERN},
	{"tp_btf:", list_raw_tracepoints, BY_PREFIX},
	{"uprobe:", list_user_functions, IN_FILE},
	{"usdt:", list_markers, IN_FILE},
	{},
};

/* A kind that cannot be read, as tracefs cannot without privileges, does not hide the others. */
static struct error *list_unprefixed(const struct listing *listing, const char *pattern)
{
	const char *glob = pattern ? widened(listing, pattern) : "*";
	AUTO(error_free) struct error *unread = NULL;

	if (pattern && strchr(pattern, ':'))
		error_free(list_tracepoints(listing, pattern));
	if (listing->entries->count)
		return NULL;
	for (const struct group *group = groups; group->prefix; group++)
		if (group->when == ALWAYS ||
		    (group->when == WITH_PATTERN && pattern && !strpbrk(pattern, ":/")))
			unread = error_first(unread, group->list(listing, glob));
	if (listing->entries->count) {
		if (unread)
			resolver_warn(listing->resolver, "the list is incomplete: %s",
				      unread->message);
		return NULL;
	}

	AUTO(error_free) struct error *as_file = list_file(listing, pattern ?: "", true, true);

	return as_file && as_file->number == NO_SUCH_BINARY ? TAKE(unread) : TAKE(as_file);
}

struct error *catalog_list(struct resolver *resolver, const char *spelling, entry_vector *entries)
{
	const struct listing listing = {resolver, &resolver->pool, entries};
	AUTO_FREE char *pattern = spelling ? split_return(spelling, &(struct wish){}) : NULL;
	const struct group *group = groups;

	while (group->prefix && !(pattern && text_after(pattern, group->prefix)))
		group++;
	if (group->prefix) {
		const char *rest = pattern + strlen(group->prefix);

		error_free(group->when == IN_FILE ? NULL : group->list(&listing, rest));
		if (!entries->count)
			TRY(group->list(&listing,
					group->when == IN_FILE ? rest : widened(&listing, rest)));
	} else if (pattern && memchr(pattern, '/', strcspn(pattern, ":"))) {
		TRY(list_file(&listing, pattern, true, true));
	} else {
		TRY(list_unprefixed(&listing, pattern));
	}
	return entries->count ? NULL : error_new("nothing matches '%s'", spelling);
}
