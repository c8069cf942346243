/*
 * ticker: calls lseek on descriptor 777 with offsets that count from 0, twenty a millisecond, until
 * its standard input closes. For each line there it prints how many calls it has made.
 */
#include "workload.h"

#include <poll.h>
#include <sys/syscall.h>

PROBED long tick(long number)
{
	long result;

	/* Without libc in between, this function is in every stack. */
#if defined(__x86_64__)
	asm volatile("syscall"
		     : "=a"(result)
		     : "a"(SYS_lseek), "D"(777), "S"(number), "d"(SEEK_SET)
		     : "rcx", "r11", "memory");
#else
	result = syscall(SYS_lseek, 777, number, SEEK_SET);
#endif
	return result;
}

int main(void)
{
	struct pollfd input = {STDIN_FILENO, POLLIN};
	char byte;

	await_test();
	for (long count = 0;;) {
		for (int i = 0; i < 20; i++)
			tick(count++);
		if (poll(&input, 1, 1) < 1)
			continue;
		if (read(STDIN_FILENO, &byte, 1) < 1)
			return 0;
		printf("%ld\n", count);
		fflush(stdout);
	}
}
