/*
 * entries FUNCTION: calls it three times, and prints its address and how far into it a breakpoint
 * lies. `entries many` calls many_000() to many_999() in their order.
 */
#include "workload.h"

#define BREAKPOINT 0xcc

#define FUNCTION(name, body)                                                              \
	".pushsection .text\n.globl " name "\n.type " name ", @function\n" name ": " body \
	"\nret\n"                                                                         \
	".size " name ", . - " name "\n.popsection\n"
#define EACH_DIGIT(name, body) ".irpc " name ", 0123456789\n" body ".endr\n"
#define MANY "many_\\a\\b\\c"
#define ONE_OF_MANY FUNCTION(MANY, "nop") ".quad " MANY "\n"
#define ALL_OF_MANY EACH_DIGIT("a", EACH_DIGIT("b", EACH_DIGIT("c", ONE_OF_MANY)))

__asm__(".pushsection .data\n.balign 8\nmany:\n" ALL_OF_MANY ".popsection");
extern void (*many[1000])(void);

#if defined(__x86_64__)
__asm__(FUNCTION("guarded", "endbr64; test %rdi, %rdi; je 1f; inc %rdi; 1:"));
__asm__(FUNCTION("loops_back", "endbr64; 1: test %rdi, %rdi; je 2f; dec %rdi; jmp 1b; 2:"));
__asm__(FUNCTION("clobbers", "endbr64; inc %rdi; push %rbp; pop %rbp"));
#endif

void guarded(long number) __attribute__((weak));
void loops_back(long number) __attribute__((weak));
void clobbers(long number) __attribute__((weak));

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (!strcmp(argv[1], "many")) {
		for (int i = 0; i < 1000; i++)
			many[i]();
		return 0;
	}

	void (*function)(long) = !strcmp(argv[1], "guarded")	? guarded
				 : !strcmp(argv[1], "clobbers") ? clobbers
								: loops_back;
	const unsigned char *code = (const void *)function,
			    *breakpoint = memchr(code, BREAKPOINT, 8);

	for (long number = 0; number < 3; number++)
		function(number);
	printf("{\"address\": \"%p\", \"breakpoint\": %td}\n", code,
	       breakpoint ? breakpoint - code : -1);
	return 0;
}
