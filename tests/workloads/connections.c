/*
 * connections COUNT: makes that many TCP connections to itself over loopback. Just before it closes
 * each end it prints what TCP_INFO says of it, as JSON.
 */
#include "workload.h"

#include <linux/tcp.h>
#include <netinet/in.h>

static struct tcp_info information_of(int fd)
{
	struct tcp_info information = {};

	CHECK(!getsockopt(fd, IPPROTO_TCP, TCP_INFO, &information,
			  &(socklen_t){sizeof(information)}));
	return information;
}

static void transfer(int from, int to, int blocks)
{
	static char block[10000];

	while (blocks--) {
		CHECK(send(from, block, sizeof(block), 0) == sizeof(block));
		CHECK(recv(to, block, sizeof(block), MSG_WAITALL) == sizeof(block));
	}
	while (information_of(from).tcpi_unacked)
		usleep(1000);
}

static void report_and_close(int fd)
{
	struct sockaddr_in local, remote;
	struct tcp_info information = information_of(fd);

	CHECK(!getsockname(fd, (void *)&local, &(socklen_t){sizeof(local)}));
	CHECK(!getpeername(fd, (void *)&remote, &(socklen_t){sizeof(remote)}));
	close(fd);
	printf("{\"local_port\": %u, \"remote_port\": %u, \"round_trip_us\": %u, "
	       "\"congestion_window\": %u, \"retransmissions\": %u, \"bytes_acked\": %llu, "
	       "\"bytes_received\": %llu}\n",
	       ntohs(local.sin_port), ntohs(remote.sin_port), information.tcpi_rtt,
	       information.tcpi_snd_cwnd, information.tcpi_total_retrans,
	       information.tcpi_bytes_acked, information.tcpi_bytes_received);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 1));
	CHECK(!getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)}));
	for (int i = 1; i <= atoi(argv[1]); i++) {
		int client = socket(AF_INET, SOCK_STREAM, 0);

		CHECK(!connect(client, (void *)&address, sizeof(address)));

		int server = accept(listener, NULL, NULL);

		transfer(client, server, 10 * i);
		transfer(server, client, i);
		report_and_close(client);
		CHECK(!read(server, &(char){0}, 1));
		report_and_close(server);
	}
	return 0;
}
