#include "scriptlet/classic.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>

#define BLANKS " \t\n"

/* Cuts the blanks off both ends, in place. */
static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
		*--end = '\0';
	return text;
}

bool classic_section_is(const char *text)
{
	char first_mark = text[strcspn(text, "/=:")];

	return *text == '!' || first_mark == '=' || first_mark == ':';
}

static struct error *parse_setting(char *text, struct classic_section *section)
{
	const char *key = trim(strsep(&text, "="));
	char **target = text_is(key, "exec")	 ? &section->file
			: text_is(key, "module") ? &section->module
						 : NULL;

	/* These two told perf to do what weir always does. */
	if (!*key || text_is(key, "inlines") || text_is(key, "force"))
		return NULL;
	if (!target)
		return error_hint(error_new("'%s' is not a setting", key),
				  "before a ';' there may be exec=FILE or module=NAME");
	if (!text || !*trim(text))
		return error_new("%s= needs a value", key);
	free(*target);
	*target = xstrdup(trim(text));
	return NULL;
}

static bool is_event_name(const char *name)
{
	const char *colon = strchr(name, ':');

	for (const char *at = name; *at; at++)
		if (!isalnum((u8)*at) && *at != '_' && at != colon)
			return false;
	return *name && colon != name && (!colon || colon[1]);
}

static struct error *parse_probe(char *text, struct classic_section *section)
{
	const char *name = trim(strsep(&text, "="));

	if (!is_event_name(name))
		return error_new("'%s' cannot be the name of an event", name);
	section->name = xstrdup(name);
	for (const char *word; (word = strsep(&text, BLANKS));) {
		if (*word && section->function)
			vector_push(&section->arguments, xstrdup(word));
		else if (*word)
			section->function = xstrdup(word);
	}
	if (!section->function)
		return error_new("no function follows '%s='", name);
	if (section->arguments.count > CLASSIC_ARGUMENTS_MAX)
		return error_new("it lists %zu arguments, and a program can take %d",
				 section->arguments.count, CLASSIC_ARGUMENTS_MAX);
	return NULL;
}

struct error *classic_section_parse(const char *text, struct classic_section *section)
{
	section->is_load_only = *text == '!';

	AUTO_FREE char *copy = xstrdup(text + section->is_load_only);
	char *rest = copy;

	while (strchr(rest, ';'))
		TRY(parse_setting(strsep(&rest, ";"), section));
	if (section->file && section->module)
		return error_new("it has both exec= and module=");
	if (strchr(rest, '='))
		return parse_probe(rest, section);
	if (section->file || section->module || (!section->is_load_only && !strchr(rest, ':')))
		return error_new("it does not end in NAME=FUNCTION");
	section->tracepoint = xstrdup(trim(rest));
	return NULL;
}

void classic_section_deinit(struct classic_section *section)
{
	free(section->file);
	free(section->module);
	free(section->tracepoint);
	free(section->name);
	free(section->function);
	strings_deinit(&section->arguments);
}

static struct error *parse_keys(char *text, struct map_term *term)
{
	if (text_is(trim(text), "all"))
		return NULL;
	for (char *item; (item = strsep(&text, ","));) {
		char *dots = strstr(item, "...");
		u64 first, last;

		if (dots)
			*dots = '\0';
		TRY(parse_number(trim(item), &first));
		TRY(parse_number(trim(dots ? dots + strlen("...") : item), &last));
		if (last < first || last > UINT32_MAX)
			return error_usage("%llu...%llu is not a range of keys", first, last);
		vector_push(&term->keys, {first, last});
	}
	return NULL;
}

struct error *map_term_parse(const char *text, struct map_term *term)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *value = copy, *property = strsep(&value, "=");
	const char *map = trim(strsep(&property, "."));
	char *keys = property;

	if (property)
		property = trim(strsep(&keys, "["));
	term->is_event = property && text_is(property, "event");
	if (!*map || !value || !*trim(value) ||
	    !(term->is_event || (property && text_is(property, "value"))) ||
	    (keys && !text_ends_with(trim(keys), "]")))
		return error_usage("it is not of the form map:MAP.event=EVENT or "
				   "map:MAP.value[0,3...5]=NUMBER");
	term->map = xstrdup(map);
	term->value = xstrdup(trim(value));
	if (!keys)
		return NULL;
	keys[strlen(keys) - 1] = '\0';
	return parse_keys(keys, term);
}

void map_term_deinit(struct map_term *term)
{
	free(term->map);
	free(term->value);
	vector_deinit(&term->keys);
}
