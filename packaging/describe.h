/*
 * A program of the build, which writes the manual pages and the shells' completion from the same
 * tables that weir parses its options by.
 */
#pragma once

#include "cli/commands.h"

/* Calls VISIT for each option that --help shows. The first of a group comes with its title. */
void describe_options(const struct command *command,
		      void (*visit)(const struct command *command, const char *title,
				    const struct option *option));

/* What a shell can offer for an option's argument. */
enum operand {
	OPERAND_NONE,
	OPERAND_TEXT,
	OPERAND_CHOICE, /* one of the words between the bars */
	OPERAND_FILE,
	OPERAND_FOLDER,
	OPERAND_PID,
	OPERAND_USER,
};

enum operand operand_of(const struct option *option);
/* Prints the words of an OPERAND_CHOICE with spaces between. */
void print_choices(const struct option *option);
/* Prints TEXT with each of the characters in SPECIAL as the REPLACEMENTS of that index. */
void print_escaped(const char *text, const char *special, const char *const *replacements);

void print_overview_page(void);
void print_command_page(const struct command *command);
void print_bash_completion(void);
void print_zsh_completion(void);
