/*
 * numbered COUNT [hop]: makes COUNT calls of lseek on a bad descriptor, whose offsets count from 0,
 * and exits at once. With "hop" it moves to the next CPU before each.
 */
#include "workload.h"

#include <sys/syscall.h>

int main(int argc, char **argv)
{
	long count = atol(argv[1]), cpus = sysconf(_SC_NPROCESSORS_ONLN);

	for (long number = 0; number < count; number++) {
		if (argc > 2)
			pin_to((int)(number % cpus));
		syscall(SYS_lseek, 777, number, SEEK_SET);
	}
	_exit(0);
}
