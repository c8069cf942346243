/*
 * paced EVERY STALL_US: calls handle() until its input ends, and every so many calls stall. A line
 * of input gives EVERY anew. It prints the start and the end of each stalled call, then the count.
 */
#include "workload.h"

#include <poll.h>

PROBED int stall(int microseconds)
{
	return usleep(microseconds) + 1;
}

PROBED int handle(int microseconds)
{
	return microseconds ? stall(microseconds) + 1 : 0;
}

int main(int count, char **arguments)
{
	long every = atol(arguments[1]), calls = 0;
	struct pollfd input = {STDIN_FILENO, POLLIN};
	char line[32];

	for (;; calls++) {
		if (ppoll(&input, 1, &(struct timespec){0, 500000}, NULL)) {
			if (!fgets(line, sizeof(line), stdin))
				break;
			every = atol(line);
		}

		unsigned long long start = now();

		if (handle((calls + 1) % every ? 0 : atoi(arguments[2])))
			fprintf(stderr, "stall %llu %llu\n", start, now());
	}
	fprintf(stderr, "calls %ld\n", calls);
	return 0;
}
