/*
 * Burns time where a name is hard to find: `named [wait | jit [wait] | LIBRARY...]`. Built with
 * another HOT it is another program with the same layout, or a library.
 */
#include "workload.h"

#include <dlfcn.h>
#include <sys/mman.h>

#ifndef HOT
#define HOT hot_one
#endif

static inline __attribute__((always_inline)) void count_down(volatile long *left)
{
	while (--*left)
		;
}

PROBED static void HOT(long rounds)
{
	count_down(&(volatile long){rounds});
}

/* An emulated processor is charged for time in which it did not run, so rounds count too. */
static void burn(void (*function)(long))
{
	clock_t end = clock() + CLOCKS_PER_SEC / 20;

	for (int round = 0; round < 100 || clock() < end; round++)
		function(200000);
}

void library_entry(void);
void library_entry(void)
{
	burn(HOT);
}

/* A later line for the same addresses replaces an earlier one. */
static void run_generated_code(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	CHECK(map && code != MAP_FAILED);
	fprintf(map, "%lx 1000 stale\nnonsense\n0x%lx 100 JS:*fib app.js:3\n", (long)code,
		(long)code);
	fclose(map);
	memcpy(code, (void *)HOT, 256);
	__builtin___clear_cache(code, code + 256);
	burn((void (*)(long))code);
}

static void run_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	CHECK(library);
	((void (*)(void))dlsym(library, "library_entry"))();
	dlclose(library);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		burn(HOT);
	} else if (!strcmp(argv[1], "wait")) {
		await_test();
		burn(HOT);
		await_test();
	} else if (!strcmp(argv[1], "jit")) {
		if (argc > 2)
			await_test();
		run_generated_code();
		if (argc > 2)
			await_test();
	} else {
		for (int i = 1; i < argc; i++)
			run_library(argv[i]);
	}
	printf("%d\n", getpid());
	return 0;
}
