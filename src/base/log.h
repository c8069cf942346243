/* Diagnostics that are not errors, on standard error. Safe from any thread. */
#pragma once

#include "base/types.h"

enum log_level {
	LOG_QUIET,  /* -q: warnings only */
	LOG_NORMAL, /* and notes */
	LOG_VERBOSE /* -v: and details */
};

void log_set_level(enum log_level level);
enum log_level log_level(void);

/* Each prints one line, with control bytes other than newline and tab escaped. */
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_note(const char *format, ...) PRINTF_LIKE(1);
void log_detail(const char *format, ...) PRINTF_LIKE(1);
/* The same at every level, and with LABEL in place of "weir: ". */
void log_line(const char *label, const char *message);

/* Rewrites one line of progress in place, on a terminal only. Any other message erases it. */
void log_status(const char *format, ...) PRINTF_LIKE(1);
void log_status_clear(void);

/* Ends the process without allocating, with the exit code that the running command has set. */
void log_set_fatal_code(int exit_code);
_Noreturn void log_fatal(const char *message);
