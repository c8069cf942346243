/* For the targets whose input is a recording. */
#pragma once

#include "fuzz.h"

#include "base/file.h"

#include <sys/mman.h>

/* A descriptor of a file that holds these bytes, at its start. */
static inline int file_holding(const u8 *data, size_t size)
{
	int fd = memfd_create("recording", 0);

	if (file_write_all(fd, "the input", data, size) || lseek(fd, 0, SEEK_SET))
		abort();
	return fd;
}
