/*
 * switchers COUNT: threads on two CPUs race, one asking for "on" and the other for "off", COUNT
 * times each. Then it asks for "on", "off" and "on" in turn, spins on every CPU after each, and
 * prints each phase with its times.
 */
#include "workload.h"

#include <sys/syscall.h>

static long count;

static void ask_for(long is_on)
{
	syscall(SYS_lseek, 777, is_on, SEEK_SET);
}

static void *race(void *is_on)
{
	pin_to((int)(long)is_on);
	for (long i = 0; i < count; i++)
		ask_for((long)is_on);
	return NULL;
}

static void *spin_on(void *cpu)
{
	pin_to((int)(long)cpu);
	spin(150000000);
	return NULL;
}

static void run_threads(long how_many, void *(*function)(void *))
{
	pthread_t threads[64];

	for (long i = 0; i < how_many; i++)
		CHECK(!pthread_create(&threads[i], NULL, function, (void *)i));
	for (long i = 0; i < how_many; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	count = atol(argv[1]);
	run_threads(2, race);
	for (long phase = 1; phase <= 3; phase++) {
		ask_for(phase % 2);
		usleep(20000);

		unsigned long long begin = now();

		run_threads(sysconf(_SC_NPROCESSORS_ONLN), spin_on);
		printf("%s %llu %llu\n", phase % 2 ? "on" : "off", begin, now());
	}
}
