/*
 * stalls THREADS CALLS EVERY STALL_MS [GAP_US]
 *
 * Each thread calls handle() CALLS times, and every EVERY-th call sleeps in stall(). At the end it
 * prints how many calls and stalls there were.
 */
#include "workload.h"

static long calls, every, stall_ms, gap_us;

PROBED void stall(void)
{
	CHECK(!usleep(stall_ms * 1000));
}

PROBED void handle(long id)
{
	if (id % every == 0)
		stall();
	spin(1000);
}

static void *serve(void *unused)
{
	for (long id = 1; id <= calls; id++) {
		handle(id);
		if (gap_us)
			usleep(gap_us);
	}
	return unused;
}

int main(int argument_count, char **arguments)
{
	pthread_t threads[256];

	CHECK(argument_count > 4);

	long count = atol(arguments[1]);

	CHECK(count <= 256);
	calls = atol(arguments[2]);
	every = atol(arguments[3]);
	stall_ms = atol(arguments[4]);
	gap_us = argument_count > 5 ? atol(arguments[5]) : 0;
	for (long i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], NULL, serve, NULL));
	for (long i = 0; i < count; i++)
		CHECK(!pthread_join(threads[i], NULL));
	printf("%ld %ld\n", count * calls, count * (calls / every));
	return 0;
}
