#include "cli/options.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vector.h"

#include <ctype.h>

struct error *set_flag(void *target, const char *value)
{
	*(bool *)target = true;
	return NULL;
}

struct error *set_text(void *target, const char *value)
{
	*(const char **)target = value;
	return *value ? NULL : error_usage("the value is empty");
}

static struct error *refuse_zero(const u64 *number)
{
	return *number ? NULL : error_usage("the value must be more than 0");
}

struct error *set_positive(void *target, const char *value)
{
	return parse_number(value, target) ?: refuse_zero(target);
}

struct error *set_positive_duration(void *target, const char *value)
{
	return parse_duration(value, target) ?: refuse_zero(target);
}

struct error *set_duration(void *target, const char *value)
{
	return parse_duration(value, target);
}

struct error *set_size(void *target, const char *value)
{
	return parse_size(value, target) ?: refuse_zero(target);
}

struct error *add_text(void *target, const char *value)
{
	vector_push((string_vector *)target, xstrdup(value));
	return NULL;
}

struct error *parse_choice(const char *value, const char *const *choices, size_t *index)
{
	SCOPED(buffer_deinit) struct buffer list = {};

	for (*index = 0; choices[*index]; ++*index) {
		if (!strcasecmp(value, choices[*index]))
			return NULL;
		buffer_printf(&list, "%s%s",
			      !*index		    ? ""
			      : choices[*index + 1] ? ", "
						    : " or ",
			      choices[*index]);
	}
	return error_usage("'%s' is not %s", value, buffer_text(&list));
}

static struct error *set_quiet(void *target, const char *value)
{
	log_set_level(LOG_QUIET);
	return NULL;
}

static struct error *set_verbose(void *target, const char *value)
{
	log_set_level(LOG_VERBOSE);
	return NULL;
}

const struct option common_options[] = {
	{'q', "quiet", NULL, "print only warnings and errors", set_quiet},
	{'v', "verbose", NULL, "print details, such as the verifier's log", set_verbose},
	{'h', "help", NULL, "print this help", set_flag},
	{},
};

/* An option with the place that it sets. */
struct binding {
	const struct option *option;
	void *target;
};

struct parser {
	const struct command *command;
	VECTOR(struct binding) bindings;
	char **next;
};

static void parser_deinit(struct parser *parser)
{
	vector_deinit(&parser->bindings);
}

static void bind(struct parser *parser, const struct option *options, void *base)
{
	for (const struct option *option = options; option->name; option++)
		vector_push(&parser->bindings, {option, (char *)base + option->offset});
}

static bool needs_value(const struct option *option)
{
	return option->argument && *option->argument != '[';
}

/* An optional value may be the next word where that cannot be a command: a number, or a keyword. */
static bool is_optional_value(const struct option *option, const char *word)
{
	const char *keyword = word && *word ? strstr(option->argument, word) : NULL;

	if (keyword && strchr("[|", keyword[-1]) && strchr("|]", keyword[strlen(word)]))
		return true;
	return word && isdigit((u8)*word);
}

/* VALUE is what was attached to the option, which the user spelled as TYPED. */
static struct error *apply(struct parser *parser, const struct binding *binding, const char *typed,
			   const char *value)
{
	const struct option *option = binding->option;

	if (value && !option->argument)
		return error_usage("%s takes no value", typed);
	if (!value && needs_value(option)) {
		if (!*parser->next || text_is(*parser->next, "--"))
			return error_usage("%s needs a value: %s", typed, option->argument);
		value = *parser->next++;
	}
	if (!value && option->argument && typed[1] == '-' &&
	    is_optional_value(option, *parser->next))
		value = *parser->next++;
	return error_prefix(option->set(binding->target, value), "%s", typed);
}

/* What people type because perf has it. */
static const struct {
	const char *commands, *option, *hint;
} habits[] = {
	{"record stat trace why", "-D",
	 "there is no delay; to skip a start-up, attach later with -p"},
	{"record why", "-k", "times are always those of CLOCK_MONOTONIC"},
	{"report script", "-D",
	 "'weir script --json' prints each event, and 'perf report -D' the raw file"},
	{"report script", "-k", "kernel functions are named without a vmlinux"},
};

static struct error *unknown_option(const struct parser *parser, const char *typed,
				    const char *name)
{
	struct error *error = error_usage("%s has no option %s", parser->command->name, typed);
	struct suggestion suggestion = {name};
	const char *longer = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(habits); i++)
		if (strstr(habits[i].commands, parser->command->name) &&
		    text_is(typed, habits[i].option))
			return error_hint(error, "%s", habits[i].hint);
	vector_each(binding, &parser->bindings) {
		suggestion_offer(&suggestion, binding->option->name);
		if (!longer && text_after(binding->option->name, name))
			longer = binding->option->name;
	}
	if (strlen(name) > 2 && (longer || suggestion.best))
		return error_hint(error, "did you mean --%s?", longer ?: suggestion.best);
	return error_hint(error, "see 'weir %s --help'", parser->command->name);
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));

	vector_each(binding, &parser->bindings)
		if (text_is(binding->option->name, typed + 2))
			return apply(parser, binding, typed, equals ? equals + 1 : NULL);
	return unknown_option(parser, typed, typed + 2);
}

static const struct binding *find_letter(const struct parser *parser, char letter)
{
	vector_each(binding, &parser->bindings)
		if (binding->option->letter == letter)
			return binding;
	return NULL;
}

/* The option that is spelled by repeating the letter at *AT, as -tt is; *AT moves to its last. */
static const struct binding *find_repeated(const struct parser *parser, const char **at)
{
	size_t length = strspn(*at, (char[]){**at, '\0'});
	AUTO_FREE char *name = xasprintf("-%.*s", (int)length, *at);

	vector_each(binding, &parser->bindings) {
		if (text_is(binding->option->name, name)) {
			*at += length - 1;
			return binding;
		}
	}
	return NULL;
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
	for (const char *at = word + 1; *at; at++) {
		const char *first = at;
		const struct binding *binding =
			find_repeated(parser, &at) ?: find_letter(parser, *at);
		AUTO_FREE char *typed = xasprintf("-%.*s", (int)(at - first + 1), first);

		if (!binding)
			return unknown_option(parser, typed, word + 1);
		if (needs_value(binding->option))
			return apply(parser, binding, typed,
				     at[1] ? at + 1 + (at[1] == '=') : NULL);
		TRY(apply(parser, binding, typed, NULL));
	}
	return NULL;
}

static struct error *refuse_operand(const struct parser *parser, const char *word)
{
	const char *name = parser->command->name;
	struct error *error = error_usage("%s takes no operand, but got '%s'", name, word);

	if (find_letter(parser, 'i'))
		return error_hint(error, "a recording is named with -i, as in 'weir %s -i %s'",
				  name, word);
	return error_hint(error, "see 'weir %s --help'", name);
}

struct error *options_parse(const struct command *command, char **arguments, void *settings,
			    bool *wants_help)
{
	SCOPED(parser_deinit) struct parser parser = {.command = command, .next = arguments};
	char **operand = arguments;
	bool only_operands = false;

	for (const struct option_group *group = command->groups; group && group->title; group++)
		bind(&parser, group->options, (char *)settings + group->offset);
	bind(&parser, common_options, wants_help);

	while (*parser.next && !*wants_help) {
		char *word = *parser.next++;

		if (only_operands || word[0] != '-' || !word[1]) {
			if (!command->operands)
				return refuse_operand(&parser, word);
			*operand++ = word;
			only_operands |= command->starts_command;
		} else if (text_is(word, "--")) {
			only_operands = true;
		} else {
			TRY(word[1] == '-' ? parse_long(&parser, word)
					   : parse_letters(&parser, word));
		}
	}
	*operand = NULL;
	return NULL;
}
