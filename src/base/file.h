/* Whole-file reads and writes, and opening files that somebody else controls. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <dirent.h>
#include <stdio.h>

DEFINE_AUTO(FILE *, fclose)
DEFINE_AUTO(DIR *, closedir)

/* Opens PATH for reading only if it is a regular file: a FIFO or a device is never even opened. */
struct error *file_open_regular(const char *path, int *fd);

/* Append everything up to the end; more than LIMIT bytes is an error. NAME is for messages. */
struct error *file_read_fd(int fd, const char *name, size_t limit, struct buffer *contents);
struct error *file_read(const char *path, size_t limit, struct buffer *contents);
/* A small file of /proc or /sys without its last newline, or NULL with errno set. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1);

/* One write to an output of base/output.h, which gives a stalled reader up in the end. */
struct error *file_write_all(int fd, const char *name, const void *data, size_t size);

/* The file that a shell would run for NAME, or NULL with errno ENOENT or EACCES. */
char *file_find_program(const char *name);

/* A file that the build put into the executable. Tables of them end with a NULL name. */
struct embedded_file {
	const char *name;
	const char *data; /* followed by a NUL */
	size_t size;
};
