/* sleepers THREADS SECONDS KIB: each thread sleeps once in handle(), with so much stack in use. */
#include "workload.h"

#include <string.h>

static int seconds, depth;

PROBED void handle(void)
{
	char *buffer = memset(__builtin_alloca(depth), 1, depth);

	sleep(seconds);
	__asm__ volatile("" ::"r"(buffer) : "memory");
}

static void *serve(void *unused)
{
	handle();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	seconds = atoi(argv[2]);
	depth = atoi(argv[3]) << 10;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	for (int i = atoi(argv[1]); i; i--) {
		CHECK(!pthread_create(&thread, &small, serve, NULL));
		usleep(100);
	}
	return pthread_join(thread, NULL);
}
