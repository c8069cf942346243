#include "probe/selector.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>

/* Looking for file names makes splitting quadratic. */
#define SELECTORS_TEXT_MAX (16 * KIB)

struct error *call_graph_parse(const char *text, struct call_graph *call_graph)
{
	const char *size_text = text_after(text, "dwarf,");
	u64 size = 0;

	if (text_is(text, "fp")) {
		*call_graph = (struct call_graph){CALL_GRAPH_FP};
		return NULL;
	}
	if (text_is(text, "no") || text_is(text, "none")) {
		*call_graph = (struct call_graph){CALL_GRAPH_NONE};
		return NULL;
	}
	if (!size_text && !text_is(text, "dwarf"))
		return error_hint(error_usage("unknown kind of call graph '%s'", text),
				  "the kinds are fp, dwarf, dwarf,SIZE and no");
	if (size_text) {
		bool has_unit = size_text[strspn(size_text, "0123456789")];

		TRY(has_unit ? parse_size(size_text, &size) : parse_number(size_text, &size));
		if (!size || size > 64 * KIB)
			return error_usage(
				"a copy of the stack takes from 1 to 65536 bytes, not %s",
				size_text);
	}
	/* perf's own maximum, 65528, is a habit of its users and means "as much as possible". */
	*call_graph = (struct call_graph){CALL_GRAPH_DWARF, MIN(ROUND_UP(size, 8), STACK_COPY_MAX)};
	return NULL;
}

static struct error *set_name(struct terms *terms, const char *value)
{
	for (const char *at = value; *at; at++)
		if (!isalnum((u8)*at) && !strchr("_-.:", *at))
			return error_usage("a name has only letters, digits and _ - . :");
	free(terms->name);
	terms->name = xstrdup(value);
	return NULL;
}

static struct error *set_rate(const struct terms *terms, const char *value, u64 *rate)
{
	TRY(parse_number(value, rate));
	if (!*rate)
		return error_usage("it must be above 0");
	if (terms->period && terms->frequency)
		return error_usage("period= and freq= exclude each other");
	return NULL;
}

static struct error *set_period(struct terms *terms, const char *value)
{
	return set_rate(terms, value, &terms->period);
}

static struct error *set_frequency(struct terms *terms, const char *value)
{
	return set_rate(terms, value, &terms->frequency);
}

static struct error *set_call_graph(struct terms *terms, const char *value)
{
	return call_graph_parse(value, &terms->call_graph);
}

static struct error *add_map(struct terms *terms, const char *value)
{
	vector_push(&terms->maps, xstrdup(value));
	return NULL;
}

/* A term either takes the value that follows its `word`, or sets the bool at `flag`. */
static const struct term {
	const char *word;
	struct error *(*set)(struct terms *terms, const char *value);
	size_t flag;
} known_terms[] = {
	{"name=", set_name},
	{"period=", set_period},
	{"freq=", set_frequency},
	{"call-graph=", set_call_graph},
	{"map:", add_map},
	{"no-inherit", .flag = offsetof(struct terms, no_inherit)},
	{"ungated", .flag = offsetof(struct terms, ungated)},
	{"unscoped", .flag = offsetof(struct terms, unscoped)},
	{},
};

/* The term with which TEXT starts. */
static const struct term *term_at(const char *text)
{
	for (const struct term *term = known_terms; term->word; term++) {
		const char *rest = text_after(text, term->word);

		if (rest && (term->set || strchr(",/", *rest)))
			return term;
	}
	return NULL;
}

static struct error *parse_term(const char *text, struct terms *terms)
{
	const struct term *term = term_at(text);

	if (!term)
		return error_hint(error_usage("unknown term '%s'", text),
				  "the terms are name=, period=, freq=, call-graph=, no-inherit, "
				  "ungated, unscoped and map:");
	if (!term->set) {
		*(bool *)((char *)terms + term->flag) = true;
		return NULL;
	}
	if (text_is(text, term->word))
		return error_usage("the term '%s' lacks its value", text);
	return error_prefix(term->set(terms, text + strlen(term->word)), "in the term '%s'", text);
}

/* The length of TEXT up to a comma that no brackets enclose. C++'s "operator<" opens none. */
static size_t length_to_comma(const char *text)
{
	const char *at = text;

	for (int depth = 0; *at && (depth > 0 || *at != ',');) {
		const char *sign = text_after(at, "operator");

		depth += !!strchr("([<", *at) - !!strchr(")]>", *at);
		at = sign ? sign + strspn(sign, "<>-") : at + 1;
	}
	return at - text;
}

static struct error *parse_terms(const char *text, struct terms *terms)
{
	while (*text) {
		size_t length = length_to_comma(text);

		if (text_after(text, "call-graph=dwarf,") && isdigit((u8)text[length + 1]))
			length += 1 + length_to_comma(text + length + 1);

		AUTO_FREE char *term = xstrndup(text, length);

		TRY(parse_term(term, terms));
		text += length + !!text[length];
	}
	return NULL;
}

/* The longest start of TEXT that names a file and could end a spelling or its FILE part. */
static size_t file_name_length(const char *text)
{
	AUTO_FREE char *name = xstrndup(text, PATH_MAX);
	struct stat status;

	for (size_t length = strlen(name); length; length--) {
		name[length] = '\0';
		if (strchr(",/:", text[length]) && !stat(name, &status) && !S_ISDIR(status.st_mode))
			return length;
	}
	return 0;
}

/* The slash that closes the terms that open at TEXT, or NULL if none open there. */
static const char *terms_end(const char *text)
{
	const char *end = *text == '/' ? strchr(text + 1, '/') : NULL;

	if (!end || !strchr(",", end[1]))
		return NULL;
	if (term_at(text + 1))
		return end;

	/* No file's name ends in a slash, so this is likely a mistyped term. */
	const char *mark = text + strcspn(text, ":,");

	return mark > end || (*mark == ',' && term_at(mark + 1)) ? end : NULL;
}

static size_t protected_length(const char *text)
{
	const char *file = text_after(text, "uprobe:") ?: text_after(text, "usdt:") ?: text;

	return file - text + file_name_length(file);
}

/* Reads one item and moves *TEXT to the comma or the NUL after it. */
static struct error *parse_selector(const char **text, struct selector *selector)
{
	const char *start = *text + strspn(*text, " "), *at = start + protected_length(start);
	const char *comma = at + length_to_comma(at), *end = NULL;

	for (; at < comma; at++)
		if (at > start && (end = terms_end(at)))
			break;

	size_t length = at - start;

	while (length && start[length - 1] == ' ')
		length--;
	selector->spelling = xstrndup(start, length);
	*text = end ? end + 1 : at;
	if (!length)
		return error_usage("an event's name is missing");
	if (!end) {
		const char *slash = strrchr(selector->spelling, '/');

		if (slash && term_at(slash + 1) && strchr(slash, '=') &&
		    access(selector->spelling, F_OK))
			return error_usage("the terms of '%s' lack their closing '/'",
					   selector->spelling);
		return NULL;
	}

	AUTO_FREE char *terms = xstrndup(at + 1, end - at - 1);

	return parse_terms(terms, &selector->terms);
}

/* The names of lambdas and closures have braces too, but no space beside them. */
static bool is_bpftrace_program(const char *text)
{
	return (strstr(text, " {") || strstr(text, "{ ") || strstr(text, "{@") ||
		text_after(text, "BEGIN{") || strstr(text, "{printf")) &&
	       strchr(text, '}') && !file_name_length(text);
}

struct error *selectors_parse(const char *text, selector_vector *selectors)
{
	if (strlen(text) > SELECTORS_TEXT_MAX)
		return error_usage("a list of events is limited to %llu bytes", SELECTORS_TEXT_MAX);

	if (is_bpftrace_program(text))
		return error_hint(
			error_usage("this is a program for bpftrace, and -e takes probes"),
			"--filter is its /.../, --field its printf, and 'weir stat --by' its "
			"@[...]; what BEGIN and END do is left to the shell");

	const char *at = text;

	do {
		TRY(parse_selector(&at, vector_push(selectors, {.follows_comma = at > text})));
	} while (*at++);
	return NULL;
}

void selectors_deinit(selector_vector *selectors)
{
	vector_each(selector, selectors) {
		free(selector->spelling);
		free(selector->filter);
		strings_deinit(&selector->fields);
		free(selector->terms.name);
		strings_deinit(&selector->terms.maps);
	}
	vector_deinit(selectors);
}
