#include "describe.h"

#include "base/text.h"

#include <ctype.h>

static void visit_group(const struct command *command, const char *title,
			const struct option *option,
			void (*visit)(const struct command *, const char *, const struct option *))
{
	for (; option->name; option++)
		if (option->help)
			visit(command, TAKE(title), option);
}

void describe_options(const struct command *command,
		      void (*visit)(const struct command *command, const char *title,
				    const struct option *option))
{
	for (const struct option_group *group = command->groups; group && group->title; group++)
		visit_group(command, group->title, group->options, visit);
	visit_group(command, "General", common_options, visit);
}

enum operand operand_of(const struct option *option)
{
	static const struct {
		const char *start;
		enum operand operand;
	} operands[] = {
		{"FILE", OPERAND_FILE}, {"EVENT", OPERAND_FILE}, {"PROBE", OPERAND_FILE},
		{"PATH", OPERAND_FILE}, {"DIR", OPERAND_FOLDER}, {"PID", OPERAND_PID},
		{"USER", OPERAND_USER},
	};
	const char *argument = option->argument;

	if (!argument || *argument == '[')
		return OPERAND_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		if (text_after(argument, operands[i].start))
			return operands[i].operand;
	return strchr(argument, '|') && islower(*argument) ? OPERAND_CHOICE : OPERAND_TEXT;
}

void print_choices(const struct option *option)
{
	AUTO_FREE char *words = xstrndup(option->argument, strcspn(option->argument, "["));

	print_escaped(words, "|", (const char *const[]){" "});
}

void print_escaped(const char *text, const char *special, const char *const *replacements)
{
	for (; *text; text++) {
		const char *found = strchr(special, *text);

		if (found)
			fputs(replacements[found - special], stdout);
		else
			putchar(*text);
	}
}

static bool print_named(const char *name)
{
	for (size_t i = 0; i < command_count; i++) {
		if (text_is(commands[i]->name, name)) {
			print_command_page(commands[i]);
			return true;
		}
	}
	if (text_is(name, "weir"))
		print_overview_page();
	else if (text_is(name, "bash"))
		print_bash_completion();
	else if (text_is(name, "zsh"))
		print_zsh_completion();
	else
		return false;
	return true;
}

int main(int argc, char **argv)
{
	if (argc == 2 && print_named(argv[1]))
		return fflush(stdout) != 0;
	fputs("usage: describe weir|COMMAND|bash|zsh\n", stderr);
	return 2;
}
