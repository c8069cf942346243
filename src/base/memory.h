/*
 * Allocation that cannot fail, and release at the end of a scope.
 *
 * Running out of memory ends the process, which a recording survives as it does a kill. So a size
 * that comes from a file or a traced process is checked against a limit before it is allocated.
 */
#pragma once

#include "base/types.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

void *xmalloc(size_t size);
void *xcalloc(size_t count, size_t size);
void *xrealloc(void *memory, size_t count, size_t size);
void *xmemdup(const void *memory, size_t size);
char *xstrdup(const char *text); /* NULL stays NULL */
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1);
char *xvasprintf(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* A zeroed TYPE on the heap, with optional designated initializers. */
#define NEW(type, ...) ((type *)xmemdup(&(type){__VA_ARGS__}, sizeof(type)))

static inline void cleanup_memory(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_descriptor(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

#define AUTO_FREE __attribute__((cleanup(cleanup_memory), unused))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_descriptor), unused))

/* After DEFINE_AUTO(FILE *, fclose), `AUTO(fclose) FILE *file = ...` is closed with its scope. */
#define DEFINE_AUTO(type, release)                          \
	static inline void cleanup_##release(type *pointer) \
	{                                                   \
		if (*pointer)                               \
			release(*pointer);                  \
	}
#define AUTO(release) __attribute__((cleanup(cleanup_##release), unused))

/* For a struct held by value: `SCOPED(buffer_deinit) struct buffer text = {};`. */
#define SCOPED(deinit) __attribute__((cleanup(deinit), unused))

/* Moves a pointer or a descriptor out of a variable that would release it. */
#define TAKE(pointer)                           \
	({                                      \
		__auto_type taken_ = (pointer); \
		(pointer) = NULL;               \
		taken_;                         \
	})
#define TAKE_FD(fd)                \
	({                         \
		int taken_ = (fd); \
		(fd) = -1;         \
		taken_;            \
	})
