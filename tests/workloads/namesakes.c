/*
 * Names that are not one function each. It is built from two copies of this file, the second with
 * -DSECOND. Its argument is how long its two loops run.
 */
#include "workload.h"

#define COMPILED_FREELY static __attribute__((noinline))

extern volatile long sum;
void call_second_helper(void);

#ifdef SECOND

static PROBED void helper(void)
{
	sum += 2;
}

void call_second_helper(void)
{
	helper();
}

#else

volatile long sum;

struct triple {
	long first, second, third;
};

static PROBED void helper(void)
{
	sum += 1;
}

/* GCC passes the one member, and drops the constant. */
COMPILED_FREELY void cloned(struct triple *triple, int constant, int addend)
{
	sum = triple->second + addend;
}

/* GCC gives these two one address. */
COMPILED_FREELY void on_read(int number)
{
	sum += number * 3;
}

COMPILED_FREELY void on_error(int number)
{
	sum += number * 3;
}

static inline __attribute__((always_inline)) void count_to(long end)
{
	for (long i = 0; i < end; i++)
		sum += i;
}

PROBED int negate(long work, int number)
{
	count_to(work);
	return -number;
}

/* A function without a size, and right behind it one without a name. */
__asm__(".text\n.globl sizeless\nsizeless: .cfi_startproc\nret\n.cfi_endproc\n");
void sizeless(void);

static PROBED void nameless(long end)
{
	count_to(end);
}

int main(int argc, char **argv)
{
	struct triple triple = {argc, argc + 40, argc};
	long work = argc > 1 ? atol(argv[1]) : 0;

	for (int i = 0; i < 3; i++) {
		cloned(&triple, 9, argc + i);
		on_read(i);
		helper();
		call_second_helper();
	}
	if (argc > 5)
		on_error(argc);
	sizeless();
	nameless(work);
	return negate(work, 11) != -11;
}

#endif
