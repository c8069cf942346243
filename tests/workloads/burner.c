/*
 * burner MILLISECONDS: takes that much CPU time in inner(), below outer(), and prints what it took.
 */
#include "workload.h"

static unsigned long long cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

PROBED void inner(unsigned long long nanoseconds)
{
	while (cpu_time() < nanoseconds)
		for (volatile int i = 0; i < 100000; i++)
			;
}

PROBED void outer(unsigned long long nanoseconds)
{
	inner(nanoseconds);
	printf("%llu\n", cpu_time());
}

int main(int argc, char **argv)
{
	if (argc > 2)
		await_test();
	outer(cpu_time() + atol(argv[1]) * 1000000);
	return fflush(stdout);
}
