/*
 * Forks, starts threads and floods system calls, all at once and all inside calls of request(),
 * until it gets a line. Prints how many requests and how many calls of lseek it made.
 */
#include "workload.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static struct {
	atomic_ullong requests, calls;
} * made;
static atomic_int is_over;

PROBED void request(int calls)
{
	for (int i = 0; i < calls; i++)
		syscall(SYS_lseek, 777, 0, SEEK_SET);
	if (made->requests++ % 500 == 0)
		usleep(20000);
	made->calls += calls;
}

static void *one_request(void *unused)
{
	request(1);
	return NULL;
}

static void *fork_storm(void *unused)
{
	while (!is_over) {
		pid_t child = fork();

		if (!child) {
			request(1);
			execl("/bin/true", "true", NULL);
		}
		CHECK(waitpid(child, NULL, 0) == child);
	}
	return NULL;
}

static void *thread_churn(void *unused)
{
	for (pthread_t thread; !is_over; pthread_join(thread, NULL))
		CHECK(!pthread_create(&thread, NULL, one_request, NULL));
	return NULL;
}

static void *flood(void *unused)
{
	while (!is_over)
		request(200);
	return NULL;
}

int main(void)
{
	pthread_t forker, churner, flooder;

	made = mmap(NULL, sizeof(*made), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(!pthread_create(&forker, NULL, fork_storm, NULL));
	CHECK(!pthread_create(&churner, NULL, thread_churn, NULL));
	CHECK(!pthread_create(&flooder, NULL, flood, NULL));
	await_test();
	is_over = 1;
	pthread_join(flooder, NULL);
	pthread_join(forker, NULL);
	pthread_join(churner, NULL);
	printf("%llu %llu\n", made->requests, made->calls);
}
