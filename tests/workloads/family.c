/*
 * A process with a thread and a child from before the test's go-ahead, and one of each from after.
 * Each of the five calls f() 100 times and prints its role, pid and tid.
 */
#include "workload.h"

#include <sys/wait.h>

static int go_ahead[2];

PROBED void f(void)
{
	getppid();
}

static void say(const char *role)
{
	dprintf(STDOUT_FILENO, "%s %d %d\n", role, getpid(), gettid());
}

static void *work(void *role)
{
	char byte;

	CHECK(read(go_ahead[0], &byte, 1) == 1);
	for (int i = 0; i < 100; i++)
		f();
	say(role);
	return NULL;
}

static void start(pthread_t *thread, char *thread_role, char *child_role)
{
	if (!fork()) {
		close(go_ahead[1]);
		work(child_role);
		_exit(0);
	}
	CHECK(!pthread_create(thread, NULL, work, thread_role));
}

int main(void)
{
	pthread_t old, new;

	CHECK(!pipe(go_ahead));
	start(&old, "old-thread", "old-child");
	await_test();
	start(&new, "new-thread", "new-child");
	CHECK(write(go_ahead[1], "12345", 5) == 5);
	work("main");
	pthread_join(old, NULL);
	pthread_join(new, NULL);
	while (wait(NULL) > 0)
		;
}
