/* Both ends of a kernel function that a sleep goes through, in the classic dialect. */
#include <stdio.h>

SEC("func_begin=hrtimer_nanosleep")
int func_begin(void *args)
{
	puts("going to sleep");
	return 1;
}

SEC("func_end=hrtimer_nanosleep%return")
int func_end(void *args)
{
	puts("awake again");
	return 1;
}

license(GPL);
