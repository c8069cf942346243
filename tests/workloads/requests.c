/*
 * Calls of handle() that are slow in one way or another, chosen by the first argument.
 *
 * Each call prints a line of JSON. Its window cannot be shorter than `inner`, the time between its
 * first and last statements, nor longer than `outer`, the time that its caller saw.
 */
#include "workload.h"

#include <poll.h>
#include <semaphore.h>

#define MILLISECOND 1000000ULL
#define THREADS 4

struct call {
	const char *kind;
	unsigned long long start, end;
	unsigned long long cpu, runnable; /* as the kernel accounts for them */
};

static long count, slow_every;
static const char *near_file;
static volatile int is_busy, is_over;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t locked;

PROBED void fast_path(void)
{
	spin(200000);
}

PROBED void slow_path(void)
{
	spin(50 * MILLISECOND);
}

PROBED void nap(void)
{
	CHECK(!usleep(30000));
}

PROBED void work_and_nap(void)
{
	for (int i = 0; i < 4; i++) {
		spin(10 * MILLISECOND);
		nap();
	}
}

PROBED void take_lock(void)
{
	CHECK(!pthread_mutex_lock(&lock));
	CHECK(!pthread_mutex_unlock(&lock));
}

PROBED void read_input(void)
{
	await_test();
	CHECK(write(STDOUT_FILENO, "read\n", 5) == 5);
}

/* Looks for files that are not there, so that no cache can answer. */
PROBED void look_up_files(void)
{
	char path[4096];

	for (int i = 0; i < 200; i++) {
		snprintf(path, sizeof(path), "%s.%d", near_file, i);
		CHECK(access(path, F_OK));
	}
}

static unsigned long long cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* Takes `count` milliseconds of CPU time, however busy the machine is. */
PROBED void rebuild(void)
{
	for (unsigned long long end = cpu_time() + count * MILLISECOND; cpu_time() < end;)
		spin(100000);
}

PROBED void handle(long id, const char *kind, void (*work)(void), struct call *call)
{
	call->start = now();
	work();
	call->end = now();
}

static void account(struct call *call, int sign)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	char line[128];

	CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	call->cpu += sign * cpu_time();
	call->runnable += sign * strtoull(strchr(line, ' '), NULL, 10);
}

static void request(long id, const char *kind, void (*work)(void))
{
	struct call call = {};
	unsigned long long outermost = now();

	if (work != fast_path)
		account(&call, -1);

	unsigned long long before = now();

	handle(id, kind, work, &call);

	unsigned long long after = now();

	if (work != fast_path)
		account(&call, 1);
	printf("{\"id\":%ld,\"kind\":\"%s\",\"tid\":%d,\"start\":%llu,\"inner\":%llu,\"outer\":%llu,"
	       "\"accounted\":%llu,\"cpu\":%llu,\"runnable\":%llu}\n",
	       id, kind, gettid(), call.start, call.end - call.start, after - before,
	       now() - outermost, call.cpu, call.runnable);
}

static void *serve(void *first)
{
	for (long id = (long)first; id < count; id += THREADS)
		if (id % slow_every == slow_every / 2)
			request(id, "slow", slow_path);
		else
			request(id, "fast", fast_path);
	return NULL;
}

static void mixed(void)
{
	pthread_t threads[THREADS];

	for (long i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, serve, (void *)i));
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

PROBED void *hold_lock(void *unused)
{
	pthread_setname_np(pthread_self(), "holder");
	CHECK(!pthread_mutex_lock(&lock));
	CHECK(!sem_post(&locked));
	/*
	 * Until the other thread sleeps on it, which glibc's mutex shows as 2. Naps would be taken
	 * for polling, which makes every thread a suspect.
	 */
	while (__atomic_load_n(&lock.__data.__lock, __ATOMIC_RELAXED) != 2)
		sched_yield();
	rebuild();
	CHECK(!pthread_mutex_unlock(&lock));
	return unused;
}

PROBED void *keep_busy(void *name)
{
	pthread_setname_np(pthread_self(), name);
	spin(100000);
	is_busy = 1; /* and past its page faults, whose locks the request could wait for */
	while (!is_over)
		spin(100000);
	return NULL;
}

static void beside(const char *name, const char *kind, void (*work)(void))
{
	pthread_t busy;

	CHECK(!pthread_create(&busy, NULL, keep_busy, (void *)name));
	while (!is_busy)
		sched_yield();
	request(0, kind, work);
	is_over = 1;
	CHECK(!pthread_join(busy, NULL));
}

static void contend(void)
{
	pthread_t holder;

	CHECK(!sem_init(&locked, 0, 0));
	CHECK(!pthread_create(&holder, NULL, hold_lock, NULL));
	CHECK(!sem_wait(&locked));
	beside("bystander", "lock", take_lock);
	CHECK(!pthread_join(holder, NULL));
}

static void loop(void)
{
	for (long id = 0; id < count; id++) {
		CHECK(!poll(NULL, 0, id == 1 ? 60 : 0));
		request(id, id == count / 2 ? "slow" : "fast",
			id == count / 2 ? slow_path : fast_path);
	}
	CHECK(!poll(NULL, 0, 0));
}

int main(int argument_count, char **arguments)
{
	const char *mode = arguments[1];

	count = argument_count > 2 ? strtol(arguments[2], NULL, 10) : 1;
	slow_every = argument_count > 3 ? strtol(arguments[3], NULL, 10) : 1;
	if (!strcmp(mode, "mixed")) {
		mixed();
	} else if (!strcmp(mode, "loop")) {
		loop();
	} else if (!strcmp(mode, "lock")) {
		contend();
	} else if (!strcmp(mode, "hog")) {
		pin_to(sched_getcpu());
		beside("hog", mode, rebuild);
	} else if (!strcmp(mode, "nap")) {
		pin_to(sched_getcpu());
		beside("interrupted", mode, nap);
	} else if (!strcmp(mode, "input")) {
		request(0, mode, read_input);
	} else if (!strcmp(mode, "disk")) {
		near_file = arguments[2];
		beside("interrupted", mode, look_up_files);
	} else {
		for (long id = 0; id < count; id++)
			request(id, mode, work_and_nap);
	}
	return 0;
}
