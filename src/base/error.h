/*
 * A function that can fail returns a `struct error *`, NULL for success, which the caller owns.
 * The message says what failed and on what; the hint says what to do about it. Both start in lower
 * case and end without a full stop. Only cli/ prints errors.
 */
#pragma once

#include "base/memory.h"

/* What the exit code depends on. */
enum error_kind {
	ERROR_FAILURE,
	ERROR_USAGE,
	ERROR_COMMAND_NOT_FOUND,
	ERROR_COMMAND_NOT_RUNNABLE,
};

struct error {
	enum error_kind kind;
	int number; /* the errno behind it, or 0 */
	char *message;
	char *hint; /* or NULL */
};

MUST_USE struct error *error_new(const char *format, ...) PRINTF_LIKE(1);
MUST_USE struct error *error_usage(const char *format, ...) PRINTF_LIKE(1);
/* Appends ": " and the text of NUMBER, which may be negative as libbpf returns it. */
MUST_USE struct error *error_errno(int number, const char *format, ...) PRINTF_LIKE(2);

/* These two change ERROR and return it; NULL passes through. */
MUST_USE struct error *error_hint(struct error *error, const char *format, ...) PRINTF_LIKE(2);
MUST_USE struct error *error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* For work that must go on after a failure: returns the earlier error and frees the later. */
MUST_USE struct error *error_first(struct error *earlier, struct error *later);

void error_free(struct error *error);
DEFINE_AUTO(struct error *, error_free)

/* Returns from the calling function if CALL fails. */
#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (unlikely(failure_))          \
			return failure_;         \
	} while (0)
