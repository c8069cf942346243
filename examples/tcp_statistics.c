/*
 * One record for each TCP connection, at the moment when its owner closes it.
 *
 *	weir record -e examples/tcp_statistics.c -a --for 10s
 */
#include <weir.h>

struct connection {
	u16 local_port, remote_port;
	u32 round_trip_us;
	u32 congestion_window; /* in segments */
	u32 retransmissions;
	u64 bytes_acked, bytes_received;
};
WEIR_CHANNEL(connections, struct connection);

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_state, struct sock *socket, int old_state, int new_state)
{
	/* A task causes these two itself, so the scope applies. Most others come with a packet. */
	if (new_state != TCP_FIN_WAIT1 && new_state != TCP_LAST_ACK)
		return 0;

	struct tcp_sock *tcp = bpf_skc_to_tcp_sock(socket);

	if (!tcp)
		return 0;

	struct connection connection = {
		.local_port = socket->__sk_common.skc_num,
		.remote_port = bpf_ntohs(socket->__sk_common.skc_dport),
		.round_trip_us = tcp->srtt_us >> 3,
		.congestion_window = tcp->snd_cwnd,
		.retransmissions = tcp->total_retrans,
		.bytes_acked = tcp->bytes_acked,
		.bytes_received = tcp->bytes_received,
	};

	weir_emit(ctx, connections, &connection);
	return 0;
}
