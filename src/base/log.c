#include "base/log.h"

#include "base/text.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define ERASE_LINE "\r\033[K"

static enum log_level current_level = LOG_NORMAL;
static int fatal_code = 1;
static atomic_bool status_shown;

void log_set_level(enum log_level level)
{
	current_level = level;
}

enum log_level log_level(void)
{
	return current_level;
}

void log_status_clear(void)
{
	if (atomic_exchange(&status_shown, false))
		fputs(ERASE_LINE, stderr);
}

__attribute__((format(printf, 2, 0))) static void print(const char *label, const char *format,
							va_list arguments)
{
	AUTO_FREE char *message = xvasprintf(format, arguments);
	AUTO_FREE char *safe = text_printable(message);

	log_status_clear();
	fprintf(stderr, "weir: %s%s\n", label, safe);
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
	PRINT_AT(LOG_QUIET, "warning: ", format);
}

void log_note(const char *format, ...)
{
	PRINT_AT(LOG_NORMAL, "", format);
}

void log_detail(const char *format, ...)
{
	PRINT_AT(LOG_VERBOSE, "", format);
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
	fprintf(stderr, ERASE_LINE "%.*s", (terminal.ws_col ?: 80) - 1, safe);
	status_shown = true;
}

void log_set_fatal_code(int exit_code)
{
	fatal_code = exit_code;
}

void log_fatal(const char *message)
{
	log_status_clear();
	fprintf(stderr, "weir: %s\n", message);
	_exit(fatal_code);
}
