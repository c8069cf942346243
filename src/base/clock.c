#include "base/clock.h"

#include "base/file.h"
#include "base/text.h"

/* How far this process's time namespace is ahead of the kernel. It never changes. */
static u64 offset;

__attribute__((constructor)) static void read_offset(void)
{
	AUTO_FREE char *offsets = file_read_text("/proc/self/timens_offsets");
	const char *numbers = offsets ? text_after(offsets, "monotonic") : NULL;
	char *rest;

	if (!numbers)
		return;
	offset = strtoll(numbers, &rest, 10) * SECOND;
	offset += strtoull(rest, NULL, 10);
}

u64 clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec - offset;
}
