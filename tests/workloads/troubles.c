/*
 * An HTTP server with a thread for each connection. A request's path names a way to lose STALL, and
 * any other is answered at once. A number after the name is the port of a peer.
 */
#include "workload.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define STALL 80000000ULL
#define PAGE 4096
#define DATA_SIZE (64 << 20)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t has_job, is_holding;
static void (*job)(void);
static __thread int client, number;

/* The thread "helper" runs a job, which says when it holds what the caller wants. */
static void *help(void *unused)
{
	prctl(PR_SET_NAME, "helper");
	while (!sem_wait(&has_job))
		job();
	return NULL;
}

static void provoke(void (*work)(void))
{
	job = work;
	sem_post(&has_job);
	sem_wait(&is_holding);
}

PROBED static void crunch(void)
{
	spin(STALL);
}

PROBED static void nap(void)
{
	CHECK(!usleep(STALL / 1000));
}

PROBED static void rebuild(void)
{
	pthread_mutex_lock(&mutex);
	sem_post(&is_holding);
	spin(STALL);
	pthread_mutex_unlock(&mutex);
}

PROBED static void doze(void)
{
	pthread_mutex_lock(&mutex);
	sem_post(&is_holding);
	usleep(STALL / 1000);
	pthread_mutex_unlock(&mutex);
}

PROBED static void compact(void)
{
	pthread_mutex_lock(&mutex);
	sem_post(&is_holding);
	crunch();
	CHECK(!pthread_mutex_unlock(&mutex));
}

PROBED static void look_up(void)
{
	pthread_mutex_lock(&mutex);
	CHECK(!pthread_mutex_unlock(&mutex));
}

static void meet_busy_holder(void)
{
	provoke(rebuild);
	look_up();
}

static void meet_deep_holder(void)
{
	provoke(compact);
	look_up();
}

static void meet_sleeping_holder(void)
{
	provoke(doze);
	look_up();
}

/* The lock comes free in the middle of an attempt. Between two, nobody would wake the thread. */
PROBED static void poll_lock(void)
{
	provoke(rebuild);
	for (struct timespec until; !clock_gettime(CLOCK_REALTIME, &until);) {
		until.tv_nsec += STALL * 2 / 7;
		until.tv_sec += until.tv_nsec / 1000000000;
		until.tv_nsec %= 1000000000;
		if (!pthread_mutex_timedlock(&mutex, &until))
			break;
	}
	CHECK(!pthread_mutex_unlock(&mutex));
}

static void begin(void)
{
	pthread_mutex_lock(&mutex);
}

static void commit(void)
{
	pthread_mutex_unlock(&mutex);
}

static int lock_file(void)
{
	int file = open("the.lock", O_RDWR | O_CREAT, 0600);

	CHECK(!flock(file, LOCK_EX));
	return file;
}

PROBED static void hold_file(void)
{
	int file = lock_file();

	sem_post(&is_holding);
	spin(STALL);
	CHECK(!close(file));
}

PROBED static void want_file(void)
{
	provoke(hold_file);
	CHECK(!close(lock_file()));
}

PROBED static void run_child(void)
{
	pid_t child = fork();

	if (!child) {
		crunch();
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
}

static char *small_pages(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED && !madvise(memory, size, MADV_NOHUGEPAGE));
	return memory;
}

static void grow(void)
{
	memset(small_pages(8 * DATA_SIZE), 1, 8 * DATA_SIZE);
	signal(SIGCHLD, SIG_IGN);
}

PROBED static void snapshot(void)
{
	for (unsigned long long end = now() + STALL; now() < end;)
		if (!fork())
			_exit(0);
}

PROBED static void populate(void)
{
	char *memory = small_pages(4 * DATA_SIZE);

	sem_post(&is_holding);
	CHECK(!mlock(memory, 4 * DATA_SIZE) && !munmap(memory, 4 * DATA_SIZE));
}

PROBED static void map_more(void)
{
	provoke(populate);
	for (unsigned long long end = now() + STALL; now() < end; usleep(100))
		CHECK(!munmap(small_pages(PAGE), PAGE));
}

PROBED static void touch(void)
{
	for (unsigned long long end = now() + STALL; now() < end;) {
		char *memory = small_pages(DATA_SIZE / 8);

		for (size_t at = 0; at < DATA_SIZE / 8; at += PAGE)
			((volatile char *)memory)[at] = 1;
		munmap(memory, DATA_SIZE / 8);
	}
}

PROBED static void save(void)
{
	int file = open("journal.log", O_WRONLY | O_CREAT | O_APPEND, 0600);

	for (unsigned long long end = now() + STALL; now() < end;)
		CHECK(write(file, "entry\n", 6) == 6 && !fsync(file));
	close(file);
}

/* The test makes table.dat, of DATA_SIZE. */
static int open_cold_table(void)
{
	int file = open("table.dat", O_RDONLY);

	CHECK(!posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) &&
	      !posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM));
	return file;
}

PROBED static void read_table(void)
{
	int file = open_cold_table();
	char byte;

	for (unsigned long long end = now() + STALL, at = 0; now() < end; at += PAGE)
		CHECK(pread(file, &byte, 1, (off_t)(at % DATA_SIZE)) == 1);
	close(file);
}

PROBED static void scan_table(void)
{
	int file = open_cold_table();
	volatile char *table = mmap(NULL, DATA_SIZE, PROT_READ, MAP_SHARED, file, 0);

	CHECK(!madvise((void *)table, DATA_SIZE, MADV_RANDOM));
	for (unsigned long long end = now() + STALL, at = 0; now() < end; at += PAGE)
		(void)table[at % DATA_SIZE];
	munmap((void *)table, DATA_SIZE);
	close(file);
}

PROBED static void resolve(void)
{
	struct addrinfo *found;

	CHECK(getaddrinfo("name.invalid.", NULL, &(struct addrinfo){.ai_family = AF_INET}, &found));
}

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

/* The peer answers each eight bytes with two. */
static inline __attribute__((always_inline)) void exchange(size_t first_piece)
{
	static __thread int peer;
	struct sockaddr_in address = loopback(number);
	char answer[2];

	if (!peer) {
		peer = socket(AF_INET, SOCK_STREAM, 0);
		CHECK(!connect(peer, (struct sockaddr *)&address, sizeof(address)));
	}
	CHECK(write(peer, "question", first_piece) > 0);
	CHECK(first_piece == 8 || write(peer, "question" + first_piece, 8 - first_piece) > 0);
	CHECK(read(peer, answer, sizeof(answer)) == sizeof(answer));
}

PROBED static void ask_peer(void)
{
	exchange(8);
	CHECK(number);
}

PROBED static void ask_in_pieces(void)
{
	exchange(8);
	exchange(4);
	exchange(4);
	CHECK(number);
}

static const struct {
	const char *name;
	void (*cause)(void);
} troubles[] = {
	{"crunch", crunch},
	{"nap", nap},
	{"busy-holder", meet_busy_holder},
	{"deep-holder", meet_deep_holder},
	{"sleeping-holder", meet_sleeping_holder},
	{"polled-lock", poll_lock},
	{"begin", begin},
	{"commit", commit},
	{"look-up", look_up},
	{"file-lock", want_file},
	{"child", run_child},
	{"grow", grow},
	{"fork", snapshot},
	{"mmap", map_more},
	{"touch", touch},
	{"sync", save},
	{"read", read_table},
	{"scan", scan_table},
	{"resolve", resolve},
	{"ask", ask_peer},
	{"pieces", ask_in_pieces},
};

PROBED static void reply(size_t size)
{
	char *text = calloc(1, size + 64);
	size_t left = size + sprintf(text, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", size);

	CHECK(write(client, text, left) == (ssize_t)left);
	free(text);
}

PROBED static void handle(const char *name)
{
	for (size_t i = 0; i < sizeof(troubles) / sizeof(*troubles); i++)
		if (!strcmp(name, troubles[i].name))
			troubles[i].cause();
	reply(strcmp(name, "large") ? 2 : 1 << 20);
}

static void *serve(void *connection)
{
	char request[256] = "", name[32];

	client = (int)(intptr_t)connection;
	CHECK(!setsockopt(client, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)));
	while (read(client, request, sizeof(request) - 1) > 0 &&
	       sscanf(request, "GET /%31[^/ ]/", name) == 1) {
		number = (int)strtol(request + strlen("GET //") + strlen(name), NULL, 10);
		handle(name);
	}
	close(client);
	return NULL;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = loopback((int)strtol(argv[1], NULL, 10));
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;

	CHECK(!bind(listener, (struct sockaddr *)&address, sizeof(address)) &&
	      !listen(listener, 64));
	CHECK(!sem_init(&has_job, 0, 0) && !sem_init(&is_holding, 0, 0));
	CHECK(!pthread_create(&thread, NULL, help, NULL));
	for (;;) {
		intptr_t connection = accept(listener, NULL, NULL);

		CHECK(connection >= 0 || errno == EINTR);
		if (connection >= 0)
			CHECK(!pthread_create(&thread, NULL, serve, (void *)connection) &&
			      !pthread_detach(thread));
	}
}
