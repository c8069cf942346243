/*
 * %request: times what tasks in scope serve on the sockets that they accepted, and notes how long
 * they wait on any socket.
 *
 * A request opens with the first read after a write, and is dated back to when those bytes arrived.
 * It ends when the last bytes that were written before the next read have left. This file has the
 * hooks; request/serving.h follows a request, and request/waits.h the waits.
 */
#include "bpf/request/serving.h"

static bool is_wanted_port(const struct sock *sk)
{
	for (u32 i = 0; i < REQUEST_PORTS_MAX && i < config.port_count; i++)
		if (!is_unix(sk) && sk->__sk_common.skc_num == config.ports[i])
			return true;
	return config.serves && !config.port_count;
}

static void assign_role(struct connection *connection, enum role role)
{
	connection->id = __sync_fetch_and_add(&table()->connections, 1) + 1;
	connection->role = role;
	if (role != ROLE_SERVED)
		count(role == ROLE_CALLER ? SEEN_CALLER : SEEN_OTHER_PORT);
}

/* False if the socket is of no interest. The caller sets the time. */
static __always_inline bool begin_transfer(struct transfer *transfer, struct sock *sk)
{
	struct connection *connection = connection_of(sk, true);

	if (!connection)
		return false;
	/* Bytes are awaited on a socket that nobody has used only if it was accepted. */
	if (connection->role == ROLE_UNKNOWN && !connection->arrived && !is_accepted(sk))
		assign_role(connection, ROLE_CALLER);
	else if (connection->role == ROLE_UNKNOWN)
		assign_role(connection, is_wanted_port(sk) ? ROLE_SERVED : ROLE_IGNORED);
	if (connection->role == ROLE_IGNORED)
		return false;
	*transfer = (struct transfer){sk, connection, .user = current_user()};
	return true;
}

static u64 last_transfer(const struct connection *connection)
{
	return MAX(connection->read, connection->written);
}

/* No hook tells when a Unix socket is closed, but either end finds out when it next tries it. */
static __noinline void notice_hang_up(struct sock *sk)
{
	if (!config.serves || !is_unix(sk) || sk->sk_shutdown != SHUTDOWN_BOTH ||
	    !run_state()->running)
		return;

	struct connection *connection = connection_of(sk, false);
	struct request_slot *served = unix_slot((u64)unix_peer(sk));

	if (connection)
		close_connection(sk, connection);
	if (served)
		served->closed = bpf_ktime_get_ns();
}

/* A server that has answered and shut its end may read what is left, as php-fpm and nginx do. */
static bool is_draining(const struct sock *sk, const struct connection *connection)
{
	if (!(sk->sk_shutdown & SHUTDOWN_SEND) || !connection->written)
		return false;
	/* A Unix socket is also shut by its peer, which may have asked once more before it left. */
	return !is_unix(sk) || sk->sk_shutdown != SHUTDOWN_BOTH ||
	       connection->arrived <= connection->written;
}

static __always_inline int on_read(struct sock *sk, int result, int flags)
{
	struct transfer transfer;

	if (result == -EAGAIN || flags & (MSG_PEEK | MSG_ERRQUEUE))
		return 0;
	if (!is_stream(sk)) {
		if (sk->sk_protocol == IPPROTO_UDP && !table()->counters[SEEN_DATAGRAM] &&
		    in_scope())
			count(SEEN_DATAGRAM);
		return 0;
	}
	if (result <= 0)
		notice_hang_up(sk);
	else
		sign_as_callee(sk);
	if (result < 0 || !in_scope() || !begin_transfer(&transfer, sk))
		return 0;

	struct connection *connection = transfer.connection;

	transfer.now = bpf_ktime_get_ns();
	if (connection->role == ROLE_CALLER) {
		if (!connection->written)
			return 0;
		note_wait(&transfer, WAITED_CALL, last_transfer(connection), connection->arrived);
	} else if (result && config.serves && !is_draining(sk, connection)) {
		read_request(&transfer, result);
	} else {
		return 0;
	}
	forget_holdup(connection);
	connection->read = transfer.now;
	transfer.user->connection = connection->id;
	transfer.user->after = connection->after;
	return 0;
}

static void refuse_write(const struct transfer *transfer)
{
	struct connection *connection = transfer->connection;
	struct request_facts *reply = reply_under_way(connection);

	connection->is_full = true;
	connection->held_since = connection->held_since ?: transfer->now;
	if (reply)
		reply->is_stalled = true;
}

static __always_inline int on_write(struct sock *sk, int result)
{
	struct transfer transfer;

	if (!is_stream(sk))
		return 0;
	if (result == -EPIPE)
		notice_hang_up(sk);
	if ((result <= 0 && result != -EAGAIN) || !in_scope() || !begin_transfer(&transfer, sk))
		return 0;
	transfer.now = result < 0 ? bpf_ktime_get_ns() : time_of_write(sk);
	if (result < 0) {
		refuse_write(&transfer);
		return 0;
	}

	struct connection *connection = transfer.connection;
	bool is_caller = connection->role == ROLE_CALLER;

	/* A write that had to wait, for room or for its connection, goes on where it left off. */
	if (is_caller && !connection->written && connection->read)
		note_wait(&transfer, WAITED_CALL, connection->read, connection->arrived);
	else if (is_caller && !connection->is_full)
		connection->after = transfer.user->after;
	else if (!connection->is_full && transfer.user->after > connection->read)
		connection->after = transfer.user->after;
	note_send_wait(&transfer);
	if (!is_caller && config.serves)
		write_reply(&transfer, result);
	else if (!is_unix(sk))
		expect_callee(sk);
	connection->written = transfer.now;
	transfer.user->connection = connection->id;
	return 0;
}

/* sock_recv_length(sk, result, flags) */
PROGRAM int weir_read(u64 *arguments)
{
	return on_read((struct sock *)arguments[0], (int)arguments[1], (int)arguments[2]);
}

/* sock_send_length(sk, result, flags) */
PROGRAM int weir_write(u64 *arguments)
{
	return on_write((struct sock *)arguments[0], (int)arguments[1]);
}

/* Before Linux 6.3, the return from a family's recvmsg(socket, message, size, flags), */
PROGRAM int weir_recvmsg(u64 *arguments)
{
	return on_read(((struct socket *)arguments[0])->sk, (int)arguments[4], (int)arguments[3]);
}

/* from its sendmsg(socket, message, size), */
PROGRAM int weir_sendmsg(u64 *arguments)
{
	return on_write(((struct socket *)arguments[0])->sk, (int)arguments[3]);
}

/* and from its sendpage(socket, page, offset, size, flags). */
PROGRAM int weir_sendpage(u64 *arguments)
{
	return on_write(((struct socket *)arguments[0])->sk, (int)arguments[5]);
}

/*
 * sk_data_ready(sk), or sock_def_readable(sk). Nothing tells whose a socket is or will be, so every
 * accepted one is stamped.
 */
PROGRAM int weir_arrival(u64 *arguments)
{
	struct sock *sk = (struct sock *)arguments[0];

	if (!run_state()->running || !is_stream(sk) || sk->__sk_common.skc_state == BPF_TCP_LISTEN)
		return 0;

	struct request_slot *sender =
		config.serves && is_unix(sk) ? unix_slot((u64)unix_peer(sk)) : NULL;
	struct connection *connection = connection_of(sk, false);

	if (sender)
		sender->delivered = bpf_ktime_get_ns();
	if (!connection && config.serves && is_accepted(sk))
		connection = connection_of(sk, true);
	if (!connection)
		return 0;

	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);

	if (connection->arrived &&
	    (tcp ? tcp->copied_seq == connection->read_before : sk->sk_receive_queue.qlen != 1))
		return 0;
	connection->read_before = tcp ? tcp->copied_seq : 0;
	connection->arrived = tcp ? READ_APART(tcp->tcp_clock_cache) : bpf_ktime_get_ns();
	connection->writer = connection->role == ROLE_CALLER && in_scope()
				     ? socket_user_ids()
				     : current_ids() >> 32 << 32;
	if (sk->__sk_common.skc_state == BPF_TCP_ESTABLISHED && connection->id &&
	    slot_at(connection->slot)->owner == connection->id)
		slot_at(connection->slot)->arrival = connection->arrived;
	else if (tcp && !sk->sk_socket && table()->served_ports[sk->__sk_common.skc_num] &&
		 !table()->unaccepted_since)
		table()->unaccepted_since = connection->arrived;
	return 0;
}

/* To a caller, connecting is like a read that its first write follows. */
static void begin_connecting(struct sock *sk)
{
	struct connection *connection = connection_of(sk, true);

	if (!connection)
		return;
	assign_role(connection, ROLE_CALLER);
	connection->after = current_user()->after;
	connection->read = bpf_ktime_get_ns();
}

/* The caller has closed a connection that never gave its answer. */
static void give_up(struct sock *sk, struct connection *connection)
{
	struct transfer transfer = {sk, connection, current_user(), bpf_ktime_get_ns()};

	note_wait(&transfer, WAITED_CALL, last_transfer(connection), transfer.now);
	transfer.user->after = connection->after;
}

/* inet_sock_set_state(sk, old, new) */
PROGRAM int weir_tcp_state(u64 *arguments)
{
	struct sock *sk = (struct sock *)arguments[0];
	int old = (int)arguments[1], new = (int)arguments[2];

	if (!run_state()->running || !is_stream(sk))
		return 0;
	if (new == BPF_TCP_SYN_SENT && in_scope())
		begin_connecting(sk);

	struct connection *connection = connection_of(sk, false);

	if (!connection)
		return 0;
	if (new == BPF_TCP_FIN_WAIT1 || new == BPF_TCP_LAST_ACK || new == BPF_TCP_CLOSE)
		close_connection(sk, connection);
	if (connection->role != ROLE_CALLER)
		return 0;
	if (new == BPF_TCP_ESTABLISHED) {
		connection->arrived = bpf_ktime_get_ns();
		connection->writer = 0;
		expect_callee(sk);
	}

	bool is_unanswered =
		new == BPF_TCP_FIN_WAIT1
			? connection->written > MAX(connection->read, connection->arrived)
			: new == BPF_TCP_CLOSE &&old == BPF_TCP_SYN_SENT;

	if (is_unanswered && in_scope())
		give_up(sk, connection);
	return 0;
}

/* What was written has not all arrived until now, so neither has a reply ended. */
static void hold_up(struct connection *connection, u8 holdup, u64 now)
{
	struct request_facts *reply = reply_under_way(connection);

	if (!connection->held_since)
		connection->held_since =
			connection->written > connection->read ? connection->written : now;
	connection->held_until = now;
	connection->holdup = holdup ?: connection->holdup;
	if (reply) {
		reply->end = now;
		reply->holdup = connection->holdup;
	}
}

static struct connection *followed_connection(struct sock *sk)
{
	struct connection *connection = run_state()->running ? connection_of(sk, false) : NULL;

	return connection && connection->id ? connection : NULL;
}

/* tcp_probe(sk, skb): a segment has come, and TCP has yet to look at it. */
PROGRAM int weir_segment(u64 *arguments)
{
	struct sock *sk = (struct sock *)arguments[0];
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);

	/* A connection leaves its ping-pong mode when a delayed ACK goes out. */
	if (!tcp || (!tcp_unsent(tcp) && tcp->inet_conn.icsk_ack.pingpong))
		return 0;

	struct connection *connection = followed_connection(sk);

	if (!connection)
		return 0;
	if (tcp_unsent(tcp)) {
		struct request_facts *reply = reply_under_way(connection);
		u64 now = bpf_ktime_get_ns();
		u64 since = MAX(last_transfer(connection), connection->held_until);

		hold_up(connection, holdup_of_unsent(tcp, now - since), now);
		if (reply)
			reply->is_stalled = closes_window((struct sk_buff *)arguments[1]);
	} else if (follows_delayed_ack(tcp, connection)) {
		connection->held_until = tcp->tcp_wstamp_ns;
		connection->holdup = HELD_BY_DELAYED_ACK;
	}
	return 0;
}

/* tcp_retransmit_skb(sk, skb) */
PROGRAM int weir_resend(u64 *arguments)
{
	struct sock *sk = (struct sock *)arguments[0];
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
	struct connection *connection = followed_connection(sk);
	u64 now = bpf_ktime_get_ns();

	if (tcp && connection && now > last_transfer(connection) + RETRANSMIT_MIN)
		hold_up(connection, holdup_of_resent(tcp, connection, now), now);
	return 0;
}
