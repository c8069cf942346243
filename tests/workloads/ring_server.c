/* Answers each request to the port in argv[1] after 30 ms, through io_uring alone. */
#include <arpa/inet.h>
#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

static int complete(struct io_uring *ring)
{
	struct io_uring_cqe *done;

	if (io_uring_submit(ring) < 0 || io_uring_wait_cqe(ring, &done))
		exit(1);

	int result = done->res;

	io_uring_cqe_seen(ring, done);
	return result;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	struct io_uring ring;
	char request[256];

	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 8) ||
	    io_uring_queue_init(4, &ring, 0))
		return 1;
	for (;;) {
		io_uring_prep_accept(io_uring_get_sqe(&ring), listener, NULL, NULL, 0);

		int connection = complete(&ring);

		for (;;) {
			io_uring_prep_recv(io_uring_get_sqe(&ring), connection, request,
					   sizeof(request), 0);
			if (complete(&ring) <= 0)
				break;
			usleep(30000);
			io_uring_prep_send(io_uring_get_sqe(&ring), connection, "+OK\r\n", 5, 0);
			complete(&ring);
		}
		close(connection);
	}
}
