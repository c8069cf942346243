/*
 * Makes a pwrite() for each line "COUNT POSITION TEXT", to the closed descriptor 1000 + its number.
 */
#include "workload.h"

#include <sys/syscall.h>

int main(void)
{
	char line[4096];

	for (int fd = 1000; fgets(line, sizeof(line), stdin); fd++) {
		char *rest;
		unsigned long count = strtoul(line, &rest, 10);
		long position = strtol(rest, &rest, 10);

		line[strcspn(line, "\n")] = '\0';
		CHECK(syscall(SYS_pwrite64, fd, rest + 1, count, position) == -1);
	}
	return 0;
}
