/*
 * Spends its time in all that is hard to unwind, below main() and work(), and says from when to
 * when.
 */
#include "workload.h"

#include <signal.h>

#define ROUND_NS 40000000ULL

static volatile int sink;

static unsigned long long cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

PROBED static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

PROBED static void in_callback(void)
{
	int numbers[100];

	for (int i = 0; i < 100; i++)
		numbers[i] = i * 37 % 101;
	qsort(numbers, 100, sizeof(*numbers), compare);
	sink = numbers[0];
}

PROBED static void in_stubs(void)
{
	for (int i = 0; i < 2000; i++)
		sink = getpagesize();
}

PROBED static void in_vdso(void)
{
	for (int i = 0; i < 200; i++)
		sink = now();
}

PROBED static void handler(int number)
{
	for (int i = 0; i < 20000; i++)
		sink = i;
}

PROBED static void in_handler(void)
{
	sink = raise(SIGUSR1);
}

PROBED static void in_realigned_frame(void)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *sized = __builtin_alloca(sink % 64 + 16);

	for (int i = 0; i < 200; i++)
		aligned[0] = sized[0] = getpagesize();
	sink = (unsigned char)aligned[0];
}

PROBED static void work(void (*round)(void))
{
	unsigned long long end = cpu_time() + ROUND_NS;

	for (int turn = 0; turn < 50 || cpu_time() < end; turn++)
		for (int i = 0; i < 10; i++)
			round();
}

int main(void)
{
	signal(SIGUSR1, handler);

	unsigned long long start = now();

	work(in_callback);
	work(in_stubs);
	work(in_vdso);
	work(in_handler);
	work(in_realigned_frame);
	printf("%llu %llu\n", start, now());
	return 0;
}
