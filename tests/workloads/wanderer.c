/* wanderer N: calls getppid N times, each at the end of a random walk through 13 functions. */
#include "workload.h"

#include <sys/syscall.h>

typedef void step(int left);

static step *const steps[13];

#define STEP(name)                                                    \
	PROBED static void name(int left)                             \
	{                                                             \
		if (left)                                             \
			steps[rand() % 4 * (left % 4 + 1)](left - 1); \
		else                                                  \
			syscall(SYS_getppid);                         \
		__asm__ volatile("");                                 \
	}
#define EACH_STEP(apply)                                                                          \
	apply(a) apply(b) apply(c) apply(d) apply(e) apply(f) apply(g) apply(h) apply(i) apply(j) \
		apply(k) apply(l) apply(m)
#define LISTED(name) name,

EACH_STEP(STEP)

static step *const steps[13] = {EACH_STEP(LISTED)};

int main(int argc, char **argv)
{
	for (long left = atol(argv[1]); left; left--)
		a(9);
	return 0;
}
