#include "base/log.h"

#include "base/output.h"
#include "base/text.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define ERASE_LINE "\r\033[K"

static enum log_level current_level = LOG_NORMAL;
static int fatal_code = 1;
static atomic_bool status_shown;
static atomic_bool is_unread;

void log_set_level(enum log_level level)
{
	current_level = level;
}

enum log_level log_level(void)
{
	return current_level;
}

static void write_text(const char *text)
{
	struct output output = {STDERR_FILENO, "standard error", OUTPUT_BRIEFLY, is_unread};
	AUTO(error_free) struct error *error = output_write(&output, text, strlen(text));

	if (error && output.is_abandoned)
		is_unread = true;
}

void log_status_clear(void)
{
	if (atomic_exchange(&status_shown, false))
		write_text(ERASE_LINE);
}

void log_line(const char *label, const char *message)
{
	AUTO_FREE char *safe = text_printable(message);
	AUTO_FREE char *line = xasprintf("%s%s\n", label, safe);

	log_status_clear();
	write_text(line);
}

__attribute__((format(printf, 2, 0))) static void print(const char *label, const char *format,
							va_list arguments)
{
	AUTO_FREE char *message = xvasprintf(format, arguments);

	log_line(label, message);
}

#define PRINT_AT(level, label, format)            \
	do {                                      \
		if (current_level < (level))      \
			break;                    \
		va_list arguments_;               \
		va_start(arguments_, format);     \
		print(label, format, arguments_); \
		va_end(arguments_);               \
	} while (0)

void log_warning(const char *format, ...)
{
	PRINT_AT(LOG_QUIET, "weir: warning: ", format);
}

void log_note(const char *format, ...)
{
	PRINT_AT(LOG_NORMAL, "weir: ", format);
}

void log_detail(const char *format, ...)
{
	PRINT_AT(LOG_VERBOSE, "weir: ", format);
}

void log_status(const char *format, ...)
{
	struct winsize terminal;
	va_list arguments;

	if (current_level == LOG_QUIET || ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal))
		return;
	va_start(arguments, format);
	AUTO_FREE char *message = xvasprintf(format, arguments);
	va_end(arguments);

	AUTO_FREE char *safe = text_printable(message);
	/* A line that wraps could not be erased. */
	AUTO_FREE char *line = xasprintf(ERASE_LINE "%.*s", (terminal.ws_col ?: 80) - 1, safe);

	write_text(line);
	status_shown = true;
}

void log_set_fatal_code(int exit_code)
{
	fatal_code = exit_code;
}

void log_fatal(const char *message)
{
	fprintf(stderr, "%sweir: %s\n", status_shown ? ERASE_LINE : "", message);
	_exit(fatal_code);
}
