/*
 * A server with a rare slow request, and its own clients: an ordinary C program, not a scriptlet.
 *
 *     cc -O2 -g -pthread -o slow_server examples/slow_server.c
 *     ./slow_server [SECONDS]
 *
 * Nearly all of its CPU time goes to render_page(), which is innocent. The slow requests are those
 * that need the cache while the thread `compactor` rebuilds its index, and they use no CPU at all.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS 2
#define FUNCTION __attribute__((noinline))

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned long cache[64];
static double deadline;

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) unsigned long compute(double duration)
{
	volatile unsigned long sum = 0;

	for (double end = seconds() + duration; seconds() < end;)
		for (int i = 0; i < 1000; i++)
			sum += i;
	return sum;
}

FUNCTION unsigned long cache_get(const char *path)
{
	pthread_mutex_lock(&cache_lock);

	unsigned long value = cache[strlen(path) % 64];

	pthread_mutex_unlock(&cache_lock);
	return value;
}

FUNCTION unsigned long render_page(void)
{
	return compute(0.0004);
}

FUNCTION unsigned long handle_request(const char *path)
{
	return (strncmp(path, "/static/", 8) ? cache_get(path) : 0) + render_page();
}

FUNCTION void rebuild_index(void)
{
	for (int i = 0; i < 64; i++)
		cache[i] = compute(0.0006);
}

static void *compactor(void *unused)
{
	pthread_setname_np(pthread_self(), "compactor");
	while (usleep(400000), seconds() < deadline) {
		pthread_mutex_lock(&cache_lock);
		rebuild_index();
		pthread_mutex_unlock(&cache_lock);
	}
	return unused;
}

static void *worker(void *connection)
{
	struct pollfd client = {*(int *)connection, POLLIN, 0};
	char path[64];

	pthread_setname_np(pthread_self(), "worker");
	while (poll(&client, 1, -1) > 0 && read(client.fd, path, sizeof(path)) > 0) {
		unsigned long reply = handle_request(path);

		if (write(client.fd, &reply, sizeof(reply)) < 0)
			break;
	}
	return NULL;
}

static void *client(void *connection)
{
	static const char *const paths[] = {"/static/logo.png", "/users/42", "/search?q=weir"};
	int server = *(int *)connection;
	unsigned long reply;

	pthread_setname_np(pthread_self(), "client");
	for (unsigned i = 0; seconds() < deadline; i++) {
		if (write(server, paths[i % 3], strlen(paths[i % 3]) + 1) < 0 ||
		    read(server, &reply, sizeof(reply)) <= 0)
			break;
		usleep(1000);
	}
	close(server);
	return NULL;
}

int main(int count, char **arguments)
{
	pthread_t threads[2 * CONNECTIONS + 1];
	int sockets[CONNECTIONS][2], started = 0;

	deadline = seconds() + (count > 1 ? strtod(arguments[1], NULL) : 3);
	for (int i = 0; i < CONNECTIONS; i++) {
		if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets[i])) {
			perror("socketpair");
			return 1;
		}
		pthread_create(&threads[started++], NULL, worker, &sockets[i][0]);
		pthread_create(&threads[started++], NULL, client, &sockets[i][1]);
	}
	pthread_create(&threads[started++], NULL, compactor, NULL);
	while (started)
		pthread_join(threads[--started], NULL);
	return 0;
}
