/* Calls functions with arguments of every kind. The test knows them from the number of the call. */
#include "workload.h"

#include <stdbool.h>
#include <sys/prctl.h>

enum colour {
	RED,
	GREEN,
	BLUE = 7
};

struct owner {
	char name[8];
	short age;
};

struct request {
	long id;
	struct owner *owner;
	unsigned urgent : 1;
	int balance : 5;
	union {
		int codes[3];
		char letters[12];
	};
	const char *path;
};

struct pair {
	long long first, second;
};

struct large {
	long long words[4];
};

PROBED int handle(struct request *request, int number, const char *text, enum colour colour,
		  bool odd)
{
	return -number;
}

PROBED struct large mixed(double real, short small, struct pair pair, struct large large,
			  unsigned char byte, long long fifth, int on_stack)
{
	return large;
}

static volatile long sink;

inline __attribute__((always_inline)) void sometimes_inlined(long number)
{
	__asm__ volatile("nop" : : "r"(number) : "memory");
}
extern void sometimes_inlined(long number);

static inline __attribute__((always_inline)) void always_inlined(long number)
{
	__asm__ volatile("nop" : : "r"(number) : "memory");
}

int main(int argc, char **argv)
{
	static const enum colour colours[] = {RED, GREEN, BLUE};
	void (*volatile out_of_line)(long) = sometimes_inlined;
	int calls = argc > 1 ? atoi(argv[1]) : 20;

	if (argc > 2 && !strcmp(argv[2], "wait"))
		await_test();
	else if (argc > 2)
		CHECK(!prctl(PR_SET_NAME, argv[2]));
	for (int i = 0; i < calls; i++) {
		char text[64];
		struct owner owner = {.age = 30 + i};
		struct request request = {1000 + i, i % 5 ? &owner : NULL,	i % 2,
					  i - 10,   .codes = {i, 2 * i, 3 * i}, text};

		memcpy(owner.name, i % 2 ? "ann" : "brigitte", i % 2 ? 4 : 8);
		snprintf(text, sizeof(text), "/var/%s/file%d.%s", i % 3 ? "log" : "lib", i,
			 i % 2 ? "txt" : "c");
		handle(&request, i - 5, text, colours[i % 3], i % 2);
		mixed(0.5, -i, (struct pair){}, (struct large){}, 200 + i, 5000000000LL + i,
		      -7 * i);
		sometimes_inlined(i);
		out_of_line(i);
		always_inlined(sink + i);
	}
	return 0;
}
