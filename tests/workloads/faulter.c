/* Calls work() on one CPU with more and more fresh pages, and prints the faults of each call. */
#include "workload.h"

#include <sys/mman.h>
#include <sys/resource.h>

PROBED void work(volatile char *memory, long pages)
{
	for (long page = 0; page < pages; page++)
		memory[page * getpagesize()] = 1;
}

static long faults(void)
{
	struct rusage usage;

	CHECK(!getrusage(RUSAGE_SELF, &usage));
	return usage.ru_minflt + usage.ru_majflt;
}

int main(void)
{
	/* No other task may fault on this CPU in the middle of a call. */
	pin_to(0);
	CHECK(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}));
	for (long pages = 0; pages <= 300; pages += 100) {
		char *memory = mmap(NULL, (pages + 1) * getpagesize(), PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		long before = faults();

		work(memory, pages);
		printf("%ld\n", faults() - before);
	}
	return 0;
}
