/*
 * Commands and their options as tables, from which come parsing, --help, the manual pages and
 * completion. Each command has a struct of settings, which starts zeroed and lasts for the process.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct option {
	char letter;	  /* or 0 */
	const char *name; /* without the dashes; NULL ends a table */
	const char *
		argument; /* what help calls it; NULL for a flag; "[X]" if only --name=X gives it */
	const char *help; /* NULL hides an alias */
	struct error *(*set)(void *target, const char *value);
	size_t offset; /* of the target in the group's struct */
};

/* Setters for a bool, a const char *, a u64 (three ways) and a string_vector. */
struct error *set_flag(void *target, const char *value);
struct error *set_text(void *target, const char *value);
struct error *set_positive(void *target, const char *value);
struct error *set_duration(void *target, const char *value);
struct error *set_positive_duration(void *target, const char *value);
struct error *set_size(void *target, const char *value);
struct error *add_text(void *target, const char *value);

/* For setters: the index of VALUE among the NULL-terminated CHOICES. */
struct error *parse_choice(const char *value, const char *const *choices, size_t *index);

struct option_group {
	const char *title; /* NULL ends a list */
	const struct option *options;
	size_t offset; /* of its struct in the command's settings */
};

struct command {
	const char *name;
	const char *summary;
	const char *operands;		   /* for the synopsis; NULL if it takes none */
	const char *examples;		   /* lines; those that start with # are comments */
	const struct option_group *groups; /* -h, -q and -v are implied; an earlier group wins */
	size_t settings_size;
	/* Options end at the first operand, and weir's own failure is 125. */
	bool starts_command;
	/*
	 * OPERANDS ends with NULL. *STATUS starts as 0, and is the exit code unless there is an
	 * error.
	 */
	struct error *(*run)(void *settings, char **operands, int *status);
};

extern const struct option common_options[];

/* Fills SETTINGS from ARGUMENTS, and leaves only the operands there. */
struct error *options_parse(const struct command *command, char **arguments, void *settings,
			    bool *wants_help);

/* OPTION's letter, or 0 if it has none or an earlier group of COMMAND has taken it. */
char option_letter(const struct command *command, const struct option *option);
void command_print_help(const struct command *command, FILE *out);
