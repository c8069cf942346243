/* A library, built more than once with another NUMBER; without one, a program that calls it. */
#include "workload.h"

#include <dlfcn.h>

int greet(int guest);

#ifdef NUMBER

PROBED int greet(int guest)
{
	return NUMBER;
}

#else

/* Its arguments are more libraries to open and call. */
int main(int argc, char **argv)
{
	int (*greeters[4])(int) = {};

	for (int i = 1; i < argc; i++)
		CHECK((greeters[i] = dlsym(dlopen(argv[i], RTLD_NOW), "greet")));
	await_test();
	printf("%d\n", greet(0));
	for (int i = 1; i < argc; i++)
		printf("%d\n", greeters[i](i));
	return 0;
}

#endif
