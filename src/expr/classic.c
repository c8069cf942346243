/* The probe points and arguments of classic sections, which are those of `perf probe`. */
#include "base/text.h"
#include "expr/expression.h"
#include "probe/registers.h"
#include "probe/resolver.h"

#include <ctype.h>

/* "/lib/modules/6.1/nf-nat.ko.xz" is the module nf_nat. */
static char *module_name(const char *module)
{
	char *name = xstrndup(basename(module), strcspn(basename(module), "."));

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static struct error *add_register(struct probe *probe, const char *name)
{
	s32 offset = register_named(name);

	if (offset == NO_REGISTER || offset % sizeof(u64))
		return error_usage("there is no register %%%s", name);
	if (probe_value(probe, name))
		return NULL;

	struct value *value =
		vector_push(&probe->values, {pool_printf(&probe->resolver->pool, "%s", name),
					     type_integer(sizeof(u64), false)});

	while (value->locations.count < probe->sites.count)
		vector_push(&value->locations, {LOCATION_CONTEXT, offset, .size = sizeof(u64)});
	return NULL;
}

/* "f_mode" for "file->f_mode", and not the name of an earlier field. */
static char *field_name(const struct format *format, const char *text)
{
	const char *end = text + strcspn(text, "["), *start = end;

	while (start > text && (isalnum((u8)start[-1]) || start[-1] == '_'))
		start--;

	char *name = xstrndup(start, end - start);

	if (*name && !isdigit((u8)*name) && !format_find(format, name))
		return name;
	free(name);
	return xasprintf("field%zu", format->fields.count);
}

/* [NAME=]VALUE[:TYPE], where a type is u32, s32, x32 and so on. */
static struct error *add_argument(struct probe *probe, const char *argument)
{
	AUTO_FREE char *copy = xstrdup(argument);
	char *type = copy, *name = strsep(&type, ":"), *equals = strchr(name, '=');
	char *text = equals ? equals + 1 : name;
	const struct expression *expression;

	if (equals)
		*equals = '\0';
	if (type && *type == 'x')
		*type = 'u';
	if (type && (!type_builtin(type) || !type_is_number(type_builtin(type))))
		return error_usage(
			"the type in '%s' is not one of u8 to u64, s8 to s64 and x8 to x64",
			argument);
	if (*text == '%')
		TRY(add_register(probe, text + 1));
	text += *text == '%' || *text == '$';

	AUTO_FREE char *cast = type ? xasprintf("(%s)%s", type, text) : xstrdup(text);
	AUTO_FREE char *field = field_name(probe->format, name);

	TRY(expression_parse(probe, cast, EXPRESSION_ARGUMENT, &expression));
	vector_push(&probe->fetched, expression);
	type_append_field(expression->type, field, probe->format);
	return NULL;
}

struct error *probe_resolve_classic(struct resolver *resolver, const char *file, const char *module,
				    const char *function, const string_vector *arguments,
				    probe_vector *probes)
{
	AUTO_FREE char *in_module = module ? module_name(module) : NULL;
	struct wish wish = {.is_section = true, .module = in_module, .hook = HOOK_KPROBE};
	AUTO_FREE char *name = split_return(function, &wish);
	AUTO_FREE char *in_file = xasprintf("%s:%s", file ?: "", name);
	size_t first = probes->count;

	vector_each(argument, arguments)
		wish.is_return |= text_is(*argument, "$retval");
	TRY(file ? resolve_user_function(resolver, in_file, wish, probes)
		 : resolve_kernel_function(resolver, name, wish, probes));
	for (size_t i = first; i < probes->count; i++) {
		struct probe *probe = probes->items[i];

		probe_start_format(probe);
		vector_each(argument, arguments)
			TRY(add_argument(probe, *argument));
		probe_finish_format(probe);
	}
	return NULL;
}
