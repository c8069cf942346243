/*
 * stalling_server CAUSE [THREAD_NAME]: serves 1,000 requests of half a millisecond, of which ten
 * stall for 30 ms by one cause. The ordinary work takes more CPU than the stalls do. It prints the
 * tid of the other thread, and how long the stalled requests took.
 */
#include "workload.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define REQUESTS 1000
#define STALL_EVERY 100
#define STALL 30000000ULL

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t go, started;
static atomic_bool is_crunching;
static int replies[2];
static const char *thread_name;

/* Keeps a last call from becoming a jump, which would leave the caller out of the stack. */
#define STAY() __asm__ volatile("")

PROBED void parse_request(void)
{
	spin(300000);
}

PROBED void render_reply(void)
{
	spin(200000);
}

PROBED void cache_get(void)
{
	pthread_mutex_lock(&cache_lock);
	pthread_mutex_unlock(&cache_lock);
	STAY();
}

PROBED void recompress(void)
{
	spin(STALL);
}

PROBED void back_off(void)
{
	usleep(STALL / 1000);
	STAY();
}

PROBED void fetch_upstream(void)
{
	char reply;

	sem_post(&go);
	CHECK(read(replies[0], &reply, 1) == 1);
}

PROBED void fill_buffer(void)
{
	size_t size = 4 << 20;

	for (unsigned long long end = now() + STALL; now() < end;) {
		char *buffer = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		CHECK(buffer != MAP_FAILED);
		madvise(buffer, size, MADV_NOHUGEPAGE);
		for (size_t at = 0; at < size; at += 4096)
			buffer[at] = 1;
		munmap(buffer, size);
	}
}

PROBED void meet_hog(void)
{
	is_crunching = true;
	sem_post(&go);
	while (is_crunching)
		sched_yield();
}

PROBED void rebuild_index(void)
{
	spin(STALL);
}

PROBED void compact(void)
{
	pthread_mutex_lock(&cache_lock);
	sem_post(&started);
	rebuild_index();
	pthread_mutex_unlock(&cache_lock);
	STAY();
}

PROBED void answer_slowly(void)
{
	usleep(STALL / 1000);
	CHECK(write(replies[1], "!", 1) == 1);
}

PROBED void crunch(void)
{
	spin(STALL);
	is_crunching = false;
}

static const struct cause {
	const char *name;
	void (*in_request)(void);
	const char *thread;
	void (*in_thread)(void);
} causes[] = {
	{"none"},
	{"function", recompress},
	{"sleep", back_off},
	{"faults", fill_buffer},
	{"mutex", NULL, "compactor", compact},
	{"pipe", fetch_upstream, "upstream", answer_slowly},
	{"hog", meet_hog, "hog", crunch},
	{},
};

PROBED void handle(const char *path, void (*stall)(void))
{
	parse_request();
	cache_get();
	if (stall)
		stall();
	render_reply();
	STAY();
}

/* Where it may, goes before all ordinary tasks, so that a busy machine is no second cause. */
static void take_rank(int rank)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = rank}))
		setpriority(PRIO_PROCESS, gettid(), 10 - 10 * rank);
}

PROBED void *background(void *argument)
{
	const struct cause *cause = argument;

	pthread_setname_np(pthread_self(), thread_name ?: cause->thread);
	take_rank(cause->in_thread == crunch ? 3 : 1);
	printf("tid %d\n", gettid());
	sem_post(&started);
	for (;;)
		if (!sem_wait(&go))
			cause->in_thread();
	return NULL;
}

PROBED void serve(const struct cause *cause)
{
	static const char *const paths[] = {"/cart", "/home", "/search"};
	unsigned long long stalled = 0;

	for (int request = 1; request <= REQUESTS; request++) {
		bool stalls = request % STALL_EVERY == 0;

		if (stalls && cause->in_thread == compact) {
			sem_post(&go);
			sem_wait(&started);
		}

		unsigned long long start = now();

		handle(paths[rand() % 3], stalls ? cause->in_request : NULL);
		stalled += stalls ? now() - start : 0;
	}
	printf("stalls %d\nstalled_ns %llu\n", REQUESTS / STALL_EVERY, stalled);
}

int main(int argc, char **argv)
{
	const struct cause *cause = causes;
	pthread_t thread;

	while (cause->name && (argc < 2 || strcmp(cause->name, argv[1]) != 0))
		cause++;
	if (!cause->name) {
		fputs("usage: stalling_server none|function|sleep|faults|mutex|pipe|hog\n", stderr);
		return 2;
	}

	take_rank(2);
	CHECK(!pipe(replies) && !sem_init(&go, 0, 0) && !sem_init(&started, 0, 0));
	if (cause->in_thread == crunch)
		pin_to(sched_getcpu());
	if (cause->thread) {
		thread_name = argv[2];
		CHECK(!pthread_create(&thread, NULL, background, (void *)cause));
		sem_wait(&started);
	}
	serve(cause);
	return 0;
}
