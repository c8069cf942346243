/*
 * redis_load PORT CONNECTIONS MILLISECONDS: each connection asks for a key as soon as it has its
 * last answer. Prints the requests, the nanoseconds that they took in all, and their p99.
 *
 * redis-benchmark does more for a request than Redis does, so it cannot keep Redis busy.
 */
#include "../../tests/workloads/workload.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/param.h>

#define REQUEST "*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n"
#define MICROSECONDS_MAX 1000000

struct connection {
	int socket;
	unsigned long long asked;
};

static long latencies[MICROSECONDS_MAX + 1];

static int dial(int port)
{
	struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(!connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static void ask(struct connection *connection, unsigned long long time)
{
	connection->asked = time;
	CHECK(send(connection->socket, REQUEST, strlen(REQUEST), 0) == strlen(REQUEST));
}

/* It spins, so that the server never has to wake it. */
static bool has_answer(const struct connection *connection)
{
	char reply[256];
	ssize_t size = recv(connection->socket, reply, sizeof(reply), MSG_DONTWAIT);

	CHECK(size > 0 || (size < 0 && errno == EAGAIN));
	return size > 0;
}

static long percentile_99(long requests)
{
	long microseconds = 0;

	for (long seen = 0; (seen += latencies[microseconds]) < requests * 99 / 100;)
		microseconds++;
	return 1000 * (microseconds + 1);
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);

	int count = atoi(argv[2]);
	struct connection *all = calloc(count, sizeof(*all));
	long requests = 0;

	for (int i = 0; i < count; i++)
		all[i].socket = dial(atoi(argv[1]));

	unsigned long long start = now(), end = start + atol(argv[3]) * 1000000, time = start;

	for (int i = 0; i < count; i++)
		ask(&all[i], now());
	for (int i = 0; time < end; i = (i + 1) % count) {
		if (!has_answer(&all[i]))
			continue;
		time = now();
		latencies[MIN((time - all[i].asked) / 1000, MICROSECONDS_MAX)]++;
		requests++;
		ask(&all[i], time);
	}
	printf("%ld %llu %ld\n", requests, time - start, percentile_99(requests));
	free(all);
	return 0;
}
