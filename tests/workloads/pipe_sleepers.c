/* That many threads sleep in a read of one pipe, all at once, and then each gets a byte. */
#include "workload.h"

#include <stdatomic.h>

static int ends[2];
static atomic_int started;

static void *sleep_in_read(void *unused)
{
	char byte;

	started++;
	CHECK(read(ends[0], &byte, 1) == 1);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[1000];
	static char bytes[1000];
	int count = atoi(argv[1]);
	pthread_attr_t small;

	CHECK(!pipe(ends) && !pthread_attr_init(&small) &&
	      !pthread_attr_setstacksize(&small, 1 << 17));
	for (int i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], &small, sleep_in_read, NULL));
	while (started < count)
		usleep(1000);
	CHECK(write(ends[1], bytes, count) == count);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
