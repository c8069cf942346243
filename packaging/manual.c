/* The manual pages, in the man macros of roff. */
#include "describe.h"

#include "base/text.h"

#include <ctype.h>

static void print_text(const char *text)
{
	print_escaped(
		text, "\\-'`~^\"",
		(const char *const[]){"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti", "\\(ha", "\\(dq"});
}

/* The empty character keeps a line that starts with a dot from being a request. */
static void print_line(const char *text)
{
	fputs("\\&", stdout);
	print_text(text);
	putchar('\n');
}

static void print_head(const char *name, const char *summary)
{
	fputs(".TH ", stdout);
	for (const char *letter = name; *letter; letter++)
		putchar(toupper(*letter));
	printf(" 1 \"\" \"weir " WEIR_VERSION "\" \"weir manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- ",
	       name);
	print_text(summary);
	putchar('\n');
}

static void print_option(const struct command *command, const char *title,
			 const struct option *option)
{
	const char *optional = option->argument ? text_after(option->argument, "[") : NULL;

	if (title)
		printf(".SS %s\n", title);
	puts(".TP");
	if (option_letter(command, option))
		printf("\\fB\\-%c\\fR, ", option->letter);
	fputs("\\fB\\-\\-", stdout);
	print_text(option->name);
	if (option->argument) {
		fputs(optional ? "\\fR[=\\fI" : " \\fI", stdout);
		print_text(optional ?: option->argument);
	}
	puts("\\fR");
	print_line(option->help);
}

static void print_examples(const char *examples)
{
	AUTO_FREE char *lines = xstrdup(examples);

	puts(".SH EXAMPLES\n.EX");
	for (char *rest = lines; rest && *rest;)
		print_line(strsep(&rest, "\n"));
	puts(".EE");
}

void print_command_page(const struct command *command)
{
	AUTO_FREE char *name = xasprintf("weir-%s", command->name);

	print_head(name, command->summary);
	printf(".SH SYNOPSIS\n.B weir %s\n[OPTIONS]\n", command->name);
	if (command->operands)
		print_line(command->operands);
	puts(".SH OPTIONS");
	describe_options(command, print_option);
	puts(".SH EXIT STATUS");
	puts(command->starts_command
		     ? "That of the command, or 128+N if signal N ended it; 125 if weir itself "
		       "failed; 126 if the command could not be run, and 127 if it was not found."
		     : "0 on success, 1 on failure, 2 on bad usage.");
	print_examples(command->examples);
	puts(".SH SEE ALSO\n.BR weir (1)");
}

static void print_item(const char *term, const char *meaning)
{
	printf(".TP\n.B %s\n", term);
	print_line(meaning);
}

void print_overview_page(void)
{
	print_head("weir", "a Linux recorder that says why slow requests were slow");
	puts(".SH SYNOPSIS\n.B weir\nCOMMAND [OPTIONS]\n.SH DESCRIPTION\n"
	     "weir watches a running server, keeps only its slow requests, and finds their cause.\n"
	     "It also records samples, tracepoints, system calls and function calls into an\n"
	     "ordinary perf.data file, or prints them as they happen.\n.PP");
	printf("%s.SH COMMANDS\n", glossary);
	for (size_t i = 0; i < command_count; i++) {
		printf(".TP\n.BR weir\\-%s (1)\n", commands[i]->name);
		print_line(commands[i]->summary);
	}
	puts(".SH ENVIRONMENT");
	print_item("WEIR_DEBUG_PATH",
		   "Folders, between colons, to search for debug files before /usr/lib/debug.");
	print_item("DEBUGINFOD_URLS", "Servers to ask for the debug files that are not installed.");
	print_item("XDG_CACHE_HOME", "Where weir keeps its cache, in place of ~/.cache.");
	puts(".SH FILES");
	print_item("/usr/share/doc/weir",
		   "The full manual and the examples; in /usr/local if built here.");
	puts(".SH SEE ALSO\n.BR perf (1),\n.BR strace (1),\n.BR bpftrace (8)");
}
