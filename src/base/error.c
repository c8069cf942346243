#include "base/error.h"

#include <string.h>

/* The calling function's variable arguments, formatted. */
#define FORMATTED(format)                                     \
	({                                                    \
		va_list arguments_;                           \
		va_start(arguments_, format);                 \
		char *text_ = xvasprintf(format, arguments_); \
		va_end(arguments_);                           \
		text_;                                        \
	})

struct error *error_new(const char *format, ...)
{
	return NEW(struct error, .message = FORMATTED(format));
}

struct error *error_usage(const char *format, ...)
{
	return NEW(struct error, .kind = ERROR_USAGE, .message = FORMATTED(format));
}

struct error *error_errno(int number, const char *format, ...)
{
	AUTO_FREE char *what = FORMATTED(format);

	return NEW(struct error, .number = abs(number),
		   .message = xasprintf("%s: %s", what, strerror(abs(number))));
}

struct error *error_hint(struct error *error, const char *format, ...)
{
	if (error) {
		AUTO_FREE char *old = error->hint;

		error->hint = FORMATTED(format);
	}
	return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	if (error) {
		AUTO_FREE char *prefix = FORMATTED(format);
		AUTO_FREE char *old = error->message;

		error->message = xasprintf("%s: %s", prefix, old);
	}
	return error;
}

struct error *error_first(struct error *earlier, struct error *later)
{
	if (!earlier)
		return later;
	error_free(later);
	return earlier;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}
