/* Its main thread ends at once, and another calls crunch() 100 times. */
#include "workload.h"

#include <sys/syscall.h>

static volatile int sink;

PROBED void crunch(void)
{
	sink++;
}

static void *work(void *unused)
{
	for (int i = 0; i < 100; i++) {
		usleep(10000);
		crunch();
	}
	exit(0);
}

int main(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, work, NULL));
#ifdef BY_SYSTEM_CALL
	syscall(SYS_exit, 0);
#else
	pthread_exit(NULL);
#endif
}
