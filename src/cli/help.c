/* The text of --help. */
#include "cli/commands.h"

#include "base/buffer.h"

#define HELP_COLUMN 30
#define LINE_WIDTH 100

char option_letter(const struct command *command, const struct option *option)
{
	for (const struct option_group *group = command->groups; group && group->title; group++)
		for (const struct option *other = group->options; other->name; other++)
			if (other->letter == option->letter && other != option)
				return 0;
			else if (other == option)
				return option->letter;
	return option->letter;
}

static void print_wrapped(const char *text, int column, FILE *out)
{
	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column + 1 + length > LINE_WIDTH)
			column = fprintf(out, "\n%*s", HELP_COLUMN - 1, "") - 1;
		column += fprintf(out, " %.*s", length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

static void print_group(const struct command *command, const char *title,
			const struct option *options, FILE *out)
{
	fprintf(out, "\n%s:\n", title);
	for (const struct option *option = options; option->name; option++) {
		SCOPED(buffer_deinit) struct buffer usage = {};

		if (!option->help)
			continue;
		if (option_letter(command, option))
			buffer_printf(&usage, "  -%c, --%s", option->letter, option->name);
		else
			buffer_printf(&usage, "      --%s", option->name);
		if (option->argument && *option->argument == '[')
			buffer_printf(&usage, "[=%s", option->argument + 1);
		else if (option->argument)
			buffer_printf(&usage, " %s", option->argument);
		print_wrapped(option->help,
			      fprintf(out, "%-*s ", HELP_COLUMN - 2, buffer_text(&usage)), out);
	}
}

void command_print_help(const struct command *command, FILE *out)
{
	fprintf(out, "weir %s: %s\n\nUsage: weir %s [OPTIONS]%s%s\n", command->name,
		command->summary, command->name, command->operands ? " " : "",
		command->operands ?: "");
	if (command->starts_command)
		fprintf(out, "\n%s", glossary);
	for (const struct option_group *group = command->groups; group && group->title; group++)
		print_group(command, group->title, group->options, out);
	print_group(command, "General", common_options, out);

	fputs("\nExamples:\n", out);
	for (const char *line = command->examples; *line;) {
		int length = (int)strcspn(line, "\n");

		fprintf(out, "  %.*s\n", length, line);
		line += length + (line[length] == '\n');
	}
}
