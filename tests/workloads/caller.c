/* Patterns of system calls for weir trace: caller MODE [ARGUMENT]. */
#include "workload.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A page of a file that holds TEXT, mapped but never touched. */
static char *untouched(const char *text)
{
	int fd = memfd_create("page", 0);

	CHECK(write(fd, text, strlen(text)) > 0);
	return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
}

static void use_untouched_pages(void)
{
	char *arguments[] = {"true", untouched("cold argument"), NULL};

	syscall(SYS_openat, AT_FDCWD, untouched("/a/cold/path"), O_RDONLY);
	syscall(SYS_write, -1, untouched("never read"), 10L);
	execv(untouched("/bin/true"), arguments);
}

/* Each call's result repeats its argument, so that a wrong pairing shows. */
static void flood(unsigned long count)
{
	int fd = memfd_create("numbers", 0);

	for (unsigned long i = 1; !count || i <= count; i++)
		CHECK(lseek(fd, (off_t)i, SEEK_SET) == (off_t)i);
}

/* Its calls are told apart by the descriptor that they fail to close. */
PROBED static void request(int number, useconds_t pause)
{
	close(1000 + number);
	if (pause)
		usleep(pause);
	close(2000 + number);
}

/* Prints how long each took. */
static void serve_requests(void)
{
	for (int i = 0; i < 50; i++) {
		close(3000 + i);

		unsigned long long start = now();

		request(i, i % 20 == 7 ? 400000 : 0);
		printf("%d %llu\n", i, now() - start);
	}
}

static void *exec_true(void *unused)
{
	execl("/bin/true", "true", NULL);
	return NULL;
}

static void exec_from_a_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, exec_true, NULL));
	pause();
}

static void use_files(void)
{
	int other = open("other", O_WRONLY | O_CREAT, 0600), ends[2];

	CHECK(!mkdir("folder", 0700) && !chdir("folder") && !pipe(ends));

	int wanted = open("wanted", O_WRONLY | O_CREAT, 0600);

	CHECK(write(other, "o", 1) == 1 && write(wanted, "w", 1) == 1 &&
	      write(ends[1], "p", 1) == 1);
	CHECK(!close(wanted) && !chdir("..") && !access("folder/wanted", F_OK));
	CHECK(!unlink("other") && !fsync(other));
}

/* Says when it is about to block. */
static void block(void)
{
	char line[64];

	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	CHECK(read(STDIN_FILENO, line, sizeof(line)) >= 0);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];

	if (!strcmp(mode, "untouched"))
		use_untouched_pages();
	else if (!strcmp(mode, "flood"))
		flood(strtoul(argv[2], NULL, 10));
	else if (!strcmp(mode, "requests"))
		serve_requests();
	else if (!strcmp(mode, "thread-exec"))
		exec_from_a_thread();
	else if (!strcmp(mode, "files"))
		use_files();
	else if (!strcmp(mode, "block"))
		block();
	else if (!strcmp(mode, "sleep"))
		request(0, 100000);
	else if (!strcmp(mode, "rename"))
		CHECK(!prctl(PR_SET_NAME, "\033]0;\xc2\x9b\xff\n"));
	return 0;
}
