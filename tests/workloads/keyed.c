/*
 * keyed KEYS THREADS: each thread seeks to every offset below KEYS, (offset % 3 + 1) times.
 * keyed orders: calls serve(), and prints what it passed each time.
 * keyed stacks: calls leaf() 20 times from often() and 10 times from seldom().
 */
#include "workload.h"

#include <sys/syscall.h>

struct customer {
	const char *name;
	short level;
};

struct order {
	struct customer *customer;
	long price;
};

static long keys;

static void *seek_all(void *unused)
{
	for (long key = 0; key < keys; key++)
		for (long again = 0; again <= key % 3; again++)
			syscall(SYS_lseek, 777, key, SEEK_SET);
	return NULL;
}

static void seek_in_threads(long count)
{
	pthread_t threads[16];

	for (long i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], NULL, seek_all, NULL));
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

PROBED long serve(const char *path, struct order *order)
{
	if (order->customer->level < 0)
		usleep(2000);
	return order->price;
}

static void place(const char *path, const char *name, short level, long price)
{
	struct customer customer = {name, level};
	unsigned long long start = now();

	serve(path, &(struct order){&customer, price});
	printf("{\"path\": \"%s\", \"name\": \"%s\", \"level\": %d, \"price\": %ld, \"ns\": %llu}\n",
	       path, name, level, price, now() - start);
}

PROBED void leaf(void)
{
}

PROBED void often(void)
{
	leaf();
	__asm__ volatile("");
}

PROBED void seldom(void)
{
	leaf();
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	if (argc == 3) {
		keys = atol(argv[1]);
		seek_in_threads(atol(argv[2]));
	} else if (!strcmp(argv[1], "orders")) {
		for (long i = 0; i < 30; i++)
			place(i % 3 ? "/cart" : "/pay", i % 2 ? "ann" : "bo b", i % 3 ? 2 : -1,
			      i * i - 20);
	} else {
		for (int i = 0; i < 30; i++)
			(i % 3 ? often : seldom)();
	}
}
