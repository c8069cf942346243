/* Windows that nest, overlap, change threads or never end, chosen by the first argument. */
#include "workload.h"

#include <setjmp.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define MILLISECOND 1000000ULL

static long count;

PROBED void begin(long key, const char *name)
{
}

PROBED void end(long key, const char *name)
{
}

PROBED void mark(void)
{
}

PROBED long recurse(long depth)
{
	volatile long below = depth > 1 ? recurse(depth - 1) : 0;

	spin(20000);
	return below + 1;
}

static void recursion(void)
{
	for (long depth = 5; depth <= 100; depth += 95) {
		unsigned long long before = now();

		recurse(depth);
		printf("%ld %llu\n", depth, now() - before);
	}
}

enum fate {
	RETURNS,
	JUMPS,
	DIES,
	HANGS
};

static jmp_buf escape;

PROBED void fragile(enum fate fate)
{
	if (fate == JUMPS)
		longjmp(escape, 1);
	if (fate == DIES)
		syscall(SYS_exit, 0);
	if (fate == HANGS)
		await_test();
}

PROBED void from_deeper(void)
{
	volatile char room[512];

	room[0] = 0;
	fragile(room[0]);
	room[1] = 0;
}

static void *die(void *unused)
{
	fragile(DIES);
	return unused;
}

static void escapes(void)
{
	pthread_t thread;

	if (!setjmp(escape))
		fragile(JUMPS);
	fragile(RETURNS);
	if (!setjmp(escape))
		fragile(JUMPS);
	from_deeper();
	CHECK(!pthread_create(&thread, NULL, die, NULL));
	CHECK(!pthread_join(thread, NULL));
}

static void *end_all(void *unused)
{
	char name[32];

	for (long key = 0; key <= count; key++) {
		spin(20000);
		sprintf(name, "job-%ld", key);
		end(key, name);
		DTRACE_PROBE2(jobs, end, key, name);
	}
	return unused;
}

/* All are open at once, and end on another thread. The last end has no begin. */
static void hand_over(void)
{
	pthread_t thread;
	char name[32];

	for (long key = 0; key < count; key++) {
		sprintf(name, "job-%ld", key);
		begin(key, name);
		DTRACE_PROBE2(jobs, begin, key, name);
	}
	CHECK(!pthread_create(&thread, NULL, end_all, NULL));
	CHECK(!pthread_join(thread, NULL));
	printf("%d\n", gettid());
}

static void *sleep_once(void *barrier)
{
	pthread_barrier_wait(barrier);
	CHECK(!usleep(500000));
	pthread_barrier_wait(barrier);
	pause();
	return NULL;
}

PROBED void afterwards(void)
{
	spin(100 * MILLISECOND);
}

static void sleepers(void)
{
	static pthread_barrier_t barrier;
	pthread_attr_t small;
	pthread_t thread;

	CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 256 << 10));
	CHECK(!pthread_barrier_init(&barrier, NULL, count + 1));
	for (long i = 0; i < count; i++)
		CHECK(!pthread_create(&thread, &small, sleep_once, &barrier));
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	afterwards();
}

#ifdef COROUTINES
static ucontext_t scheduler, coroutines[2];

PROBED void step(int which)
{
	CHECK(!swapcontext(&coroutines[which], &scheduler));
	spin(MILLISECOND);
}

static void run_coroutine(int which)
{
	unsigned long long before = now();

	step(which);
	printf("%d %llu\n", which, now() - before);
}

/* The two calls overlap without nesting, and each lasts at least 10 ms. */
static void interleave(void)
{
	static char stacks[2][65536];

	for (int which = 0; which < 2; which++) {
		CHECK(!getcontext(&coroutines[which]));
		coroutines[which].uc_stack = (stack_t){stacks[which], 0, sizeof(stacks[which])};
		coroutines[which].uc_link = &scheduler;
		makecontext(&coroutines[which], (void (*)(void))run_coroutine, 1, which);
	}
	for (int turn = 0; turn < 4; turn++) {
		CHECK(!swapcontext(&scheduler, &coroutines[1 - turn % 2]));
		spin(5 * MILLISECOND);
	}
}
#endif

PROBED void load(unsigned long long milliseconds)
{
	for (unsigned long long until = now() + milliseconds * MILLISECOND; now() < until;) {
		syscall(SYS_getppid);
		for (volatile int i = 0; i < 200; i++)
			CHECK(strtod("1.5e300", NULL) > 0);
	}
}

static void pull_trigger(void)
{
	load(count);

	unsigned long long before = now();

	mark();
	load(30);
	mark();
	printf("%llu %llu\n", before, now());
	load(300);
}

/* `count` slow pairs of calls, and then so many fast ones that the slow are all above p99. */
static void warm_up(void)
{
	for (long i = 0; i < 201 * count; i++) {
		syscall(SYS_getppid);
		if (i < count)
			spin(300000);
		syscall(SYS_getpgid, 0);
	}
}

int main(int argument_count, char **arguments)
{
	const char *mode = arguments[1];

	count = argument_count > 2 ? strtol(arguments[2], NULL, 10) : 0;
#ifdef COROUTINES
	interleave();
#endif
	if (!strcmp(mode, "recurse"))
		recursion();
	if (!strcmp(mode, "escape"))
		escapes();
	if (!strcmp(mode, "hand-over"))
		hand_over();
	if (!strcmp(mode, "sleepers"))
		sleepers();
	if (!strcmp(mode, "trigger"))
		pull_trigger();
	if (!strcmp(mode, "warm-up"))
		warm_up();
	if (!strcmp(mode, "hang")) {
		fragile(HANGS);
		afterwards();
	}
	if (!strcmp(mode, "load"))
		for (; count; count--) {
			await_test();
			load(100);
		}
	for (long i = 0; !strcmp(mode, "flood") && i < count; i++)
		syscall(SYS_getppid);
	return 0;
}
