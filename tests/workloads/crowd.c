/* crowd THREADS CALLS: threads on one CPU that each call serve() so often. */
#include "workload.h"

static int calls;

PROBED int serve(int number, const char *path)
{
	return number + 1;
}

static void *work(void *unused)
{
	for (int i = 0; i < calls; i++)
		serve(i, "/index");
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[64];
	int count = atoi(argv[1]);

	calls = atoi(argv[2]);
	pin_to(sched_getcpu());
	await_test();
	for (int i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], NULL, work, NULL));
	for (int i = 0; i < count; i++)
		CHECK(!pthread_join(threads[i], NULL));
	return 0;
}
