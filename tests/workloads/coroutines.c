/* Two coroutines that each give way in the middle of step(). It prints what the steps returned. */
#include "workload.h"

#include <ucontext.h>

static ucontext_t scheduler, coroutines[2];

PROBED int step(int which, int number)
{
	swapcontext(&coroutines[which], &scheduler);
	return 100 * which + number;
}

static void run(int which)
{
	for (int i = 0; i < 5; i++)
		printf("%d\n", step(which, i));
}

int main(void)
{
	static char stacks[2][1 << 16];

	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){stacks[i], .ss_size = sizeof(stacks[i])};
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], (void (*)(void))run, 1, i);
	}
	for (volatile int turn = 0; turn < 12; turn++)
		swapcontext(&scheduler, &coroutines[turn % 2]);
	return 0;
}
