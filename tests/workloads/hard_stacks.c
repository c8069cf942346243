/* Runs in burn() below a stack that is hard to follow in the way that its argument names. */
#include "workload.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PAGE 4096

static volatile int sink;
extern char __start_movable[];

PROBED __attribute__((section("movable"), aligned(PAGE))) void burn(void)
{
	for (int i = 0; i < 300000; i++)
		sink = i;
}
__asm__(".pushsection movable, \"ax\"\n.subsection 1\n.balign 4096\n.popsection");

PROBED static void work(int unused)
{
	struct timespec used;

	do {
		burn();
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (!used.tv_sec && used.tv_nsec < 150000000);
}

PROBED static void descend(int depth)
{
	depth ? descend(depth - 1) : work(0);
	sink = depth;
}

PROBED static void below_large_frame(void)
{
	volatile char buffer[64 << 10];

	buffer[0] = 0;
	work(buffer[0]);
	sink = (unsigned char)buffer[0];
}

static void on_other_stack(void)
{
	static char stack[64 << 10];

	CHECK(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL));
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = work, .sa_flags = SA_ONSTACK}, NULL);
	raise(SIGUSR1);
}

/* As loaders for huge pages do. */
static void move_code(void)
{
	static char copy[PAGE];

	memcpy(copy, __start_movable, PAGE);
	CHECK(mmap(__start_movable, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) != MAP_FAILED);
	memcpy(__start_movable, copy, PAGE);
	CHECK(!mprotect(__start_movable, PAGE, PROT_READ | PROT_EXEC));
}

/* Prints its id and a line for a JIT's map. Only its child runs that code, which is x86's. */
static void fork_after_generating(void)
{
	static const unsigned char loop[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3}; /* dec %edi; jnz; ret */
	void *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, loop, sizeof(loop));
	printf("%d %lx %zx generated\n", getpid(), (unsigned long)code, sizeof(loop));
	fflush(stdout);
	if (!fork())
		((void (*)(int))code)(200000000);
	wait(NULL);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

PROBED static void start_tasks(void)
{
	char *words[] = {"true", NULL};
	pthread_t thread;
	pid_t child;

	CHECK(!posix_spawnp(&child, words[0], NULL, NULL, words, environ));
	CHECK(!pthread_create(&thread, NULL, do_nothing, NULL));
	pthread_join(thread, NULL);
	sink = wait(NULL);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "large-frame")) {
		below_large_frame();
	} else if (!strcmp(argv[1], "other-stack")) {
		on_other_stack();
	} else if (!strcmp(argv[1], "moved")) {
		move_code();
		work(0);
	} else if (!strcmp(argv[1], "generated")) {
		fork_after_generating();
	} else if (!strcmp(argv[1], "clone")) {
		start_tasks();
	} else {
		descend(atoi(argv[1]));
	}
	return sink = 0;
}
