/* Calls a function that begins by saving a register, many times over. */
#include "workload.h"

static volatile long sum;

PROBED void add(long number)
{
	sum += number;
}

PROBED void pushes(long number)
{
	add(number);
	sum += number;
}

PROBED void repeat(void)
{
	for (long number = 0; number < 200000; number++)
		pushes(number);
}

int main(void)
{
	repeat();
	return !sum;
}
