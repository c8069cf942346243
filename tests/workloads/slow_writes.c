/*
 * slow_writes COUNT: alternates between a write that blocks for 20 ms and as long a pause, while a
 * thread on the last CPU spins. At the end it prints the span of each write.
 */
#include "workload.h"

#include <fcntl.h>

#define PAUSE_US 20000

static int ends[2];
static char bytes[2 * 4096];
static volatile int writes_begun;

/* Each write is twice the pipe's size, so it ends only when this thread reads. */
static void *spin_and_read(void *count)
{
	pin_to((int)sysconf(_SC_NPROCESSORS_ONLN) - 1);
	for (int i = 0; i < (long)count; i++) {
		while (writes_begun == i)
			;
		spin(PAUSE_US * 1000ULL);
		for (long left = sizeof(bytes); left;)
			left -= read(ends[0], bytes, left);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long count = atol(argv[1]);
	unsigned long long(*spans)[2] = calloc(count, sizeof(*spans));
	pthread_t spinner;

	CHECK(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, sizeof(bytes) / 2) > 0);
	CHECK(!pthread_create(&spinner, NULL, spin_and_read, (void *)count));
	pin_to(0);
	for (int i = 0; i < count; i++) {
		usleep(PAUSE_US);
		writes_begun++;
		spans[i][0] = now();
		CHECK(write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes));
		spans[i][1] = now();
	}
	pthread_join(spinner, NULL);

	unsigned long long printing = now();

	for (int i = 0; i < count; i++)
		printf("%llu %llu\n", spans[i][0], spans[i][1]);
	printf("%llu %llu\n", printing, ~0ULL);
	return 0;
}
