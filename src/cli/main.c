/* Picks the command, and turns its error into a message and an exit code. */
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>

enum {
	EXIT_USAGE = 2,
	EXIT_OWN_FAILURE = 125,
	EXIT_NOT_RUNNABLE = 126,
	EXIT_NOT_FOUND = 127,
};

static void print_overview(FILE *out)
{
	fputs("weir: a Linux recorder that says why slow requests were slow\n\n"
	      "Usage: weir COMMAND [OPTIONS]\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < command_count; i++)
		fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
	fprintf(out, "\n%s", glossary);
	fputs("\n'weir COMMAND --help' has its options and examples; 'weir --version' the version.\n",
	      out);
}

static struct error *find_command(const char *name, const struct command **command)
{
	struct suggestion suggestion = {name};

	for (size_t i = 0; i < command_count; i++) {
		if (text_is(commands[i]->name, name)) {
			*command = commands[i];
			return NULL;
		}
		suggestion_offer(&suggestion, commands[i]->name);
	}

	struct error *error = error_usage("there is no command '%s'", name);

	return suggestion.best ? error_hint(error, "did you mean '%s'?", suggestion.best)
			       : error_hint(error, "see 'weir --help'");
}

static int exit_code(const struct command *command, enum error_kind kind)
{
	if (kind == ERROR_COMMAND_NOT_FOUND)
		return EXIT_NOT_FOUND;
	if (kind == ERROR_COMMAND_NOT_RUNNABLE)
		return EXIT_NOT_RUNNABLE;
	if (command && command->starts_command)
		return EXIT_OWN_FAILURE;
	return kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static void print_error(const struct error *error)
{
	log_line("weir: ", error->message);
	if (error->hint)
		log_line("hint: ", error->hint);
}

static struct error *run_command(const struct command *command, char **arguments, int *status)
{
	/* Static, so that what the options allocated stays reachable until the process ends. */
	static void *settings;
	bool wants_help = false;

	settings = xcalloc(1, command->settings_size);
	log_set_fatal_code(exit_code(command, ERROR_FAILURE));
	TRY(options_parse(command, arguments, settings, &wants_help));
	if (!wants_help)
		return command->run(settings, arguments, status);
	command_print_help(command, stdout);
	return NULL;
}

static struct error *dispatch(char **arguments, const struct command **command, int *status)
{
	const char *word = arguments[0];

	if (!word) {
		print_overview(stderr);
		*status = EXIT_USAGE;
	} else if (text_is(word, "--version") || text_is(word, "-V") || text_is(word, "version")) {
		puts("weir " WEIR_VERSION);
	} else if (!text_is(word, "--help") && !text_is(word, "-h") && !text_is(word, "help")) {
		TRY(find_command(word, command));
		TRY(run_command(*command, arguments + 1, status));
	} else if (arguments[1]) {
		TRY(find_command(arguments[1], command));
		command_print_help(*command, stdout);
	} else {
		print_overview(stdout);
	}
	if (fflush(stdout) && errno != EPIPE)
		return error_errno(errno, "cannot write standard output");
	return NULL;
}

/* Else a recording could take the place of standard error. The command gets them closed again. */
static void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_descriptor(&fd);
}

int main(int argc, char **argv)
{
	occupy_standard_descriptors();

	const struct command *command = NULL;
	int status = 0;
	AUTO(error_free) struct error *error = dispatch(argv + 1, &command, &status);

	if (!error)
		return status;
	print_error(error);
	return exit_code(command, error->kind);
}
