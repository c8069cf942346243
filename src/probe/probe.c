#include "probe/probe.h"

#include "base/text.h"
#include "base/units.h"
#include "event/print_fmt.h"
#include "kernel/procfs.h"
#include "probe/resolver.h"

#include <ctype.h>

#define STREAM_PREFIX "perf_bpf_probe:"
#define STREAM_NAME_MAX 120

void probes_deinit(probe_vector *probes)
{
	vector_each(each, probes) {
		struct probe *probe = *each;

		vector_each(site, &probe->sites)
			free(site->target);
		vector_each(value, &probe->values)
			vector_deinit(&value->locations);
		vector_deinit(&probe->sites);
		vector_deinit(&probe->values);
		vector_deinit(&probe->fetched);
		probes_deinit(&probe->shortcuts);
		format_free(probe->format);
		free(probe->name);
		free(probe->spelling);
		free(probe->function);
		free(probe);
	}
	vector_deinit(probes);
}

const struct value *probe_value(const struct probe *probe, const char *name)
{
	vector_each(value, &probe->values)
		if (text_is(value->name, name))
			return value;
	return NULL;
}

void probe_warn_of_gaps(const struct probe *probe, const struct value *value)
{
	size_t missing = 0;

	vector_each(site, &probe->sites)
		missing += value_location(value, site->index).kind == LOCATION_NOWHERE;
	if (missing)
		resolver_warn(probe->resolver,
			      "'%s' cannot be read at %zu of the %zu places of %s, and is 0 there",
			      value->name, missing, probe->sites.count, probe->spelling);
}

void probe_warn_of_foreign_id(const struct probe *probe, const char *name, const struct type *type)
{
	bool is_id = text_is(type->name, "pid_t") || text_is(name, "pid") ||
		     text_is(name, "tgid") || text_ends_with(name, "_pid");

	if (is_id && type->kind != TYPE_POINTER && type_is_number(type) && !probe->is_user &&
	    !procfs_has_root_ids())
		resolver_warn(
			probe->resolver,
			"the kernel's fields hold ids of the root pid namespace, which are not "
			"those that you see here; 'pid' and 'tid' are the current task's in yours");
}

void probe_warn_of_fields(const struct probe *probe)
{
	vector_each(value, &probe->values) {
		if (probe->format && format_find(probe->format, value->name)) {
			probe_warn_of_gaps(probe, value);
			probe_warn_of_foreign_id(probe, value->name, value->type);
		}
	}
}

struct probe *probe_add(struct resolver *resolver, probe_vector *probes, char *name, char *spelling)
{
	return *vector_push(probes,
			    NEW(struct probe, name, spelling, format_new(), .resolver = resolver));
}

/* These signs are all that tells a destructor or an operator from its neighbours. */
static const char *word_for_sign(const char *function, const char *at)
{
	static const char signs[] = "+-*/%^&|~!=<>([,";
	static const char *const words[] = {"plus",    "minus", "star",	 "slash", "percent", "xor",
					    "and",     "or",	"tilde", "not",	  "equal",   "less",
					    "greater", "call",	"index", "comma"};
	const char *keyword = strstr(function, "operator"), *sign = strchr(signs, *at);
	const char *first = keyword ? keyword + strlen("operator") : NULL;

	if (*at == '~' && at != first)
		return "destroy";
	if (!first || !sign || at < first ||
	    (at > first && (at >= first + strspn(first, "+-*/%^&|!=<>"))))
		return NULL;
	return words[sign - signs];
}

/* perf parses an event's name as an identifier: "shop::Cart::add" becomes "shop_Cart_add". */
static char *stream_name(const char *function, bool is_return)
{
	struct buffer name = {};
	bool after_gap = false;

	buffer_add_text(&name, STREAM_PREFIX);
	for (const char *at = function; *at && name.size < STREAM_NAME_MAX; at++) {
		bool fits = isalnum((u8)*at) || *at == '_';
		const char *word = word_for_sign(function, at);

		if (word || (fits && after_gap && name.size > strlen(STREAM_PREFIX)))
			buffer_printf(&name, "_%s", word ?: "");
		if (fits)
			buffer_add_char(&name, *at);
		after_gap = !fits;
	}
	buffer_add_text(&name, is_return ? "__return" : "");
	return buffer_take(&name);
}

struct probe *probe_add_function(struct resolver *resolver, probe_vector *probes,
				 const char *function, const char *spelling, bool is_return)
{
	struct probe *probe = probe_add(resolver, probes, stream_name(function, is_return),
					xasprintf("%s%s", spelling, is_return ? "%return" : ""));

	probe->function = xstrdup(function);
	probe->is_function = true;
	probe->is_return = is_return;
	probe_start_format(probe);
	return probe;
}

void probe_start_format(struct probe *probe)
{
	format_free(probe->format);
	probe->format = format_new();
	type_append_field(&type_address, probe->is_return ? VALUE_FUNCTION : VALUE_ADDRESS,
			  probe->format);
	if (probe->is_return)
		type_append_field(&type_address, VALUE_CALLER, probe->format);
}

void probe_add_site(struct probe *probe, const struct site *site)
{
	struct site *copy = vector_push(&probe->sites, *site);

	copy->target = xstrdup(site->target);
	copy->index = probe->sites.count - 1;
}

void probe_set_value(struct probe *probe, const char *name, const struct type *type,
		     struct value_location location)
{
	struct value *value = (struct value *)probe_value(probe, name);

	if (!value)
		value = vector_push(&probe->values, {name, type});
	while (value->locations.count < probe->sites.count)
		vector_push(&value->locations, {});
	if (!location.size) {
		location.size = MIN(type->size, sizeof(u64));
		location.is_signed = type->is_signed;
	}
	*vector_last(&value->locations) = location;
}

void probe_record_value(struct probe *probe, const char *name)
{
	const struct value *value = probe_value(probe, name);

	if (!value || !type_is_number(value->type) || format_find(probe->format, name))
		return;
	vector_each(location, &value->locations) {
		if (location->kind != LOCATION_NOWHERE) {
			type_append_field(value->type, name, probe->format);
			return;
		}
	}
}

void probe_finish_format(struct probe *probe)
{
	SCOPED(buffer_deinit) struct buffer usual = {};
	struct format *format = probe->format,
		      rest = {.fields = {format->fields.items, format->fields.count}};
	size_t addresses = probe->is_return ? 2 : 1;

	rest.fields.items += addresses;
	rest.fields.count -= addresses;
	print_fmt_write(&usual, &rest);

	/* The addresses go in front of both halves of `"TEXT", ARGUMENTS`. */
	const char *text = buffer_text(&usual) + 1, *quote = strchr(text, '"');
	AUTO_FREE char *print_fmt =
		xasprintf("\"%s%s%.*s\", %s%s", probe->is_return ? "(%lx <- %lx)" : "(%lx)",
			  rest.fields.count ? " " : "", (int)(quote - text), text,
			  probe->is_return ? "REC->" VALUE_FUNCTION ", REC->" VALUE_CALLER
					   : "REC->" VALUE_ADDRESS,
			  quote + 1);

	format_set_print_fmt(format, print_fmt);
}

char *split_return(const char *text, struct wish *wish)
{
	bool is_return = text_ends_with(text, "%return");

	wish->is_return |= is_return;
	return xstrndup(text, strlen(text) - (is_return ? strlen("%return") : 0));
}

struct error *split_offset(const char *text, struct wish wish, char **name, u64 *offset)
{
	const char *plus = strrchr(text, '+');
	bool has_offset = plus && plus > text && isdigit((u8)plus[1]);

	*offset = 0;
	*name = xstrndup(text, has_offset ? (size_t)(plus - text) : strlen(text));
	if (has_offset)
		TRY(error_prefix(parse_number(plus + 1, offset), "in the offset of '%s'", text));
	if (*offset &&
	    (wish.is_return || wish.is_paired || wish.hook == HOOK_FENTRY || text_is_glob(*name)))
		return error_usage("'%s' cannot have an offset here: only a plain kprobe or uprobe "
				   "of one function takes one",
				   text);
	return NULL;
}

const char *argument_name(struct resolver *resolver, size_t index)
{
	return pool_printf(&resolver->pool, "arg%zu", index + 1);
}
