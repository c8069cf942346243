/*
 * A little of all that bpftrace's tutorial asks about, with the block device that its argument
 * names. It stops itself before and after, so that every tracer sees the same.
 */
#include "workload.h"

#include <fcntl.h>
#include <signal.h>

static _Alignas(4096) char buffer[1 << 16];

static void read_from(const char *path, int flags, size_t size, int times)
{
	int file = open(path, O_RDONLY | flags);

	CHECK(file >= 0);
	while (times--)
		CHECK(read(file, buffer, size) == (ssize_t)size);
	close(file);
}

int main(int argument_count, char **arguments)
{
	CHECK(argument_count == 2);
	raise(SIGSTOP);
	read_from("/dev/zero", 0, 3, 40);
	read_from("/dev/zero", 0, 700, 9);
	read_from(arguments[1], O_DIRECT, 4096, 6);
	read_from(arguments[1], O_DIRECT, 32768, 2);
	CHECK(open("/no such file", O_RDONLY) < 0);
	for (int i = 0; i < 25; i++)
		usleep(20000);
	read_from("/dev/urandom", 0, sizeof(buffer), 600); /* most of its time */
	raise(SIGSTOP);
	return 0;
}
