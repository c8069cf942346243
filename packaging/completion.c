/* Completion for bash and zsh: a fixed part from the file beside this, and the options' tables. */
#include "describe.h"

#include "base/file.h"
#include "base/text.h"

extern const struct embedded_file completion_parts[];

static void print_part(const char *suffix)
{
	for (const struct embedded_file *file = completion_parts; file->name; file++)
		if (text_ends_with(file->name, suffix))
			fputs(file->data, stdout);
}

static void print_bash_offer(const struct option *option)
{
	static const char *const offers[] = {
		[OPERAND_NONE] = "",   [OPERAND_TEXT] = "text",	    [OPERAND_FILE] = "file",
		[OPERAND_PID] = "pid", [OPERAND_FOLDER] = "folder", [OPERAND_USER] = "user",
	};

	putchar('\'');
	if (operand_of(option) == OPERAND_CHOICE)
		print_choices(option);
	else
		fputs(offers[operand_of(option)], stdout);
	putchar('\'');
}

static void print_bash_option(const struct command *command, const char *title,
			      const struct option *option)
{
	printf("\t\t\t[--%s]=", option->name);
	print_bash_offer(option);
	if (option_letter(command, option)) {
		printf(" [-%c]=", option->letter);
		print_bash_offer(option);
	}
	putchar('\n');
}

void print_bash_completion(void)
{
	print_part(".bash");
	puts("\n_weir_describe() {\n\tcase $1 in");
	for (size_t i = 0; i < command_count; i++) {
		printf("\t%s)\n\t\tstarts_command=%s\n\t\toptions=(\n", commands[i]->name,
		       commands[i]->starts_command ? "yes" : "");
		describe_options(commands[i], print_bash_option);
		puts("\t\t)\n\t\t;;");
	}
	fputs("\tesac\n\tcommands='", stdout);
	for (size_t i = 0; i < command_count; i++)
		printf("%s ", commands[i]->name);
	puts("help'\n}");
}

static void print_zsh_text(const char *text)
{
	print_escaped(text, "'[]:\\", (const char *const[]){"'\\''", "\\[", "\\]", "\\:", "\\\\"});
}

static void print_zsh_spelling(const char *spelling, const char *joiner,
			       const struct option *option)
{
	static const char *const actions[] = {
		[OPERAND_TEXT] = " ",	 [OPERAND_FILE] = "_files", [OPERAND_FOLDER] = "_files -/",
		[OPERAND_PID] = "_pids", [OPERAND_USER] = "_users",
	};
	enum operand operand = operand_of(option);

	printf("\t\t\t'*%s%s[", spelling, operand ? joiner : "");
	print_zsh_text(option->help);
	putchar(']');
	if (operand) {
		putchar(':');
		print_zsh_text(option->argument);
		putchar(':');
	}
	if (operand == OPERAND_CHOICE) {
		putchar('(');
		print_choices(option);
		putchar(')');
	} else if (operand) {
		fputs(actions[operand], stdout);
	}
	puts("'");
}

static void print_zsh_option(const struct command *command, const char *title,
			     const struct option *option)
{
	AUTO_FREE char *name = xasprintf("--%s", option->name);

	print_zsh_spelling(name, "=", option);
	if (option_letter(command, option))
		print_zsh_spelling((char[]){'-', option->letter, '\0'}, "+", option);
}

void print_zsh_completion(void)
{
	puts("#compdef weir\n\n_weir_describe() {\n\tcommands=(");
	for (size_t i = 0; i < command_count; i++) {
		printf("\t\t'%s:", commands[i]->name);
		print_zsh_text(commands[i]->summary);
		puts("'");
	}
	puts("\t)\n\tcase $1 in");
	for (size_t i = 0; i < command_count; i++) {
		printf("\t%s)\n\t\tspecifications=(\n", commands[i]->name);
		describe_options(commands[i], print_zsh_option);
		if (commands[i]->starts_command)
			puts("\t\t\t'(-)1:command:_command_names -e' '*::arguments:_normal'");
		else if (commands[i]->operands)
			puts("\t\t\t'*:file:_files'");
		puts("\t\t)\n\t\t;;");
	}
	puts("\tesac\n}\n");
	print_part(".zsh");
}
