/*
 * work KIND COUNT THREADS: each thread does COUNT steps of one kind. The time that this took and
 * the process's CPU time go to work.json, in nanoseconds, so that no tracer's start-up counts.
 *
 * If the folder has the FIFOs "turn" and "next", the work is done a few steps at a time, each time
 * between a byte from the one and a byte to the other. Only those turns count.
 */
#include "../../tests/workloads/workload.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#define STEPS_A_TURN 250
#define PATIENCE_MS 60000

static int null;
static long count;
static void (*step)(long number);

static void write_byte(long number)
{
	CHECK(write(null, "", 1) == 1);
}

static void cheapest_call(long number)
{
	syscall(SYS_getppid);
}

/* The depth varies, so that there are many different stacks. */
PROBED void compute_below(long depth, long rounds)
{
	if (depth)
		compute_below(depth - 1, rounds);
	/* A loop through memory is some percent faster in one process than in the next. */
	for (unsigned long i = 0, value = 3; !depth && i < (unsigned long)rounds;
	     i++, value *= value)
		__asm__ volatile("" : "+r"(value));
	__asm__ volatile("");
}

static void compute(long number)
{
	compute_below(number % 16, 10000);
}

static void compute_for_a_millisecond(long number)
{
	for (unsigned long long end = now() + 1000000; now() < end;)
		compute(number++);
}

PROBED void handle(long number)
{
	compute_below(0, 0);
	__asm__ volatile("");
}

PROBED void request(long number)
{
	spin(number % 1000 == 999 ? 10000000 : 500000);
}

static void *run(void *unused)
{
	for (long number = 0; number < count; number++)
		step(number);
	return NULL;
}

static unsigned long long time_threads(int thread_count)
{
	pthread_t *threads = calloc(thread_count, sizeof(*threads));
	unsigned long long start = now();

	for (int i = 1; i < thread_count; i++)
		CHECK(!pthread_create(&threads[i], NULL, run, NULL));
	run(NULL);
	for (int i = 1; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return now() - start;
}

static unsigned long long time_turns(int turn, int next)
{
	unsigned long long elapsed = 0;
	char token;

	pin_to(0);
	for (long number = 0; number < count;) {
		CHECK(poll(&(struct pollfd){turn, POLLIN}, 1, PATIENCE_MS) == 1);
		CHECK(read(turn, &token, 1) == 1);

		unsigned long long start = now();

		do
			step(number);
		while (++number < count && number % STEPS_A_TURN);
		elapsed += now() - start;
		CHECK(write(next, &token, 1) == 1);
	}
	return elapsed;
}

static const struct {
	const char *name;
	void (*step)(long number);
} kinds[] = {
	{"write", write_byte}, {"getppid", cheapest_call},
	{"handle", handle},    {"compute", compute},
	{"request", request},  {"compute_for", compute_for_a_millisecond},
};

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (!strcmp(argv[1], kinds[i].name))
			step = kinds[i].step;
	count = atol(argv[2]);
	null = open("/dev/null", O_WRONLY);

	int turn = open("turn", O_RDWR);
	unsigned long long elapsed =
		turn < 0 ? time_threads(atoi(argv[3])) : time_turns(turn, open("next", O_RDWR));
	FILE *result = fopen("work.json", "w");

	CHECK(result);
	fprintf(result, "{\"pid\": %d, \"elapsed\": %llu, \"cpu\": %llu}\n", getpid(), elapsed,
		clock() * (1000000000ULL / CLOCKS_PER_SEC));
	return fclose(result);
}
