/* Serves HTTP on a port of loopback, which it prints, until it is killed. A GET of /nap sleeps. */
#include "workload.h"

#include <netinet/in.h>

#define NOBODY 65534

PROBED int take_nap(void)
{
	return usleep(150000) + 1;
}

PROBED void serve(int connection)
{
	static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
	char request[4096];

	while (read(connection, request, sizeof(request)) > 0) {
		if (!strncmp(request, "GET /nap", 8))
			take_nap();
		CHECK(write(connection, reply, sizeof(reply) - 1) > 0);
	}
	close(connection);
}

int main(void)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(!setuid(NOBODY));
	CHECK(!bind(listener, (void *)&address, size) && !listen(listener, 16));
	CHECK(!getsockname(listener, (void *)&address, &size));
	dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
	for (;;)
		serve(accept(listener, NULL, NULL));
}
