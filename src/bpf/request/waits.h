/* The evidence of event/socket_wait.h: how long a socket kept its process waiting, and why. */
#pragma once

#include "bpf/request/connection.h"

#define DELAYED_ACK_MIN (20 * MILLISECOND)
/* Sooner than this, TCP also resends what has arrived and is only not yet acknowledged. */
#define RETRANSMIT_MIN (100 * MILLISECOND)
#define TCP_WINDOW_OFFSET 14

static inline struct known_callee *callee_of(u64 flow)
{
	return &table()->callees[(flow * WINDOW_HASH >> 32) % CALLEES];
}

/* Asks whoever reads the other end to sign. */
static inline void expect_callee(const struct sock *sk)
{
	u64 flow = flow_of(sk, true);
	struct known_callee *callee = callee_of(flow);

	if (!table()->has_callees)
		table()->has_callees = true;
	if (callee->flow != flow)
		*callee = (struct known_callee){.flow = flow};
}

static inline void sign_as_callee(const struct sock *sk)
{
	if (!table()->has_callees || is_unix(sk))
		return;

	u64 flow = flow_of(sk, false);
	struct known_callee *callee = callee_of(flow);

	if (callee->flow == flow)
		callee->pid = current_ids() >> 32;
}

/* TCP delivers in whatever task is running, which is the writer only if that is on this machine. */
static inline u32 peer_pid(const struct sock *sk, const struct connection *connection)
{
	if (is_unix(sk))
		return connection->writer >> 32;

	u64 flow = flow_of(sk, true);
	const struct known_callee *callee = callee_of(flow);

	return callee->flow == flow ? callee->pid : 0;
}

__noinline int is_within_ration(u32 kind, u64 length)
{
	u32 octave = 0;

	while (octave < WAIT_OCTAVES - 1 && length >> WAIT_FLOOR_BITS >> octave > 1)
		octave++;
	if (__sync_fetch_and_add(&table()->waits[kind % WAITED_KINDS][octave], 1) <
	    WAIT_RATION(octave))
		return true;
	count(SEEN_UNRECORDED_WAIT);
	return false;
}

/* Records WAIT, whose last request is in slot LAST. *TIME gets the record's. */
__noinline int send_wait(const struct wait_facts *wait, u64 unix_name, u32 last, u64 *time)
{
	if (!wait || !time)
		return 0;

	struct record *record = record_open(NULL, REQUEST_RECORD_WAIT);

	if (!record)
		return 0;

	struct wait_record *sent = (struct wait_record *)record->payload;
	u64 size = 0;

	record->tid = current_user()->ids;
	sent->facts = *wait;
	sent->path_size = unix_name ? copy_unix_path(sent->path, (const void *)unix_name) : 0;
	if (wait->has_last)
		size = copy_facts(sent->last, &slot_at(last)->facts);
	*time = record->time;
	record_close(NULL, REQUEST_RECORD_WAIT, record, sizeof(*sent) + size);
	return 0;
}

/* If the wait was long enough to be recorded, what the connection does next follows from it. */
static __noinline void note_wait(const struct transfer *transfer, u32 kind, u64 start, u64 ready)
{
	struct connection *connection = transfer->connection;
	struct sock *sk = transfer->sk;

	if (!start || ready < start + (1 << WAIT_FLOOR_BITS) ||
	    !is_within_ration(kind, ready - start))
		return;

	struct wait_facts wait = {
		.start = start, .ready = ready, .after = connection->after, .kind = kind};

	wait.has_last = kind == WAITED_IDLE && phase_of(connection) != PHASE_SEIZED;
	describe_peer(&wait.peer, sk);
	wait.peer.pid = peer_pid(sk, connection);
	if (wait.peer.pid == connection->writer >> 32 && ready == connection->arrived)
		wait.peer_tid = connection->writer;
	if (connection->held_until >= start + (ready - start) / 2)
		wait.holdup = connection->holdup;
	send_wait(&wait, is_unix(sk) ? (u64)(unix_address(unix_peer(sk)) ?: unix_address(sk)) : 0,
		  connection->slot, &connection->after);
}

static inline void forget_holdup(struct connection *connection)
{
	connection->held_since = connection->held_until = 0;
	connection->holdup = HELD_BY_NOTHING;
}

/* The wait, if there was one, between this write and the last. */
static inline void note_send_wait(const struct transfer *transfer)
{
	struct connection *connection = transfer->connection;

	if (connection->is_full) {
		connection->held_until = transfer->now;
		if (connection->holdup != HELD_BY_RETRANSMIT)
			connection->holdup = HELD_BY_READER;
	}
	if (connection->holdup)
		note_wait(transfer, WAITED_SEND, connection->held_since, connection->held_until);
	forget_holdup(connection);
	connection->is_full = is_send_buffer_full(transfer->sk);
	if (connection->is_full)
		connection->held_since = transfer->now;
}

/* Why bytes are still unsent as a segment comes, LENGTH after the last write or segment. */
static inline u8 holdup_of_unsent(const struct tcp_sock *tcp, u64 length)
{
	u32 unsent = tcp_unsent(tcp), room = tcp->snd_una + tcp->snd_wnd - tcp->snd_nxt;

	if (room < MIN(unsent, tcp->mss_cache))
		return HELD_BY_READER;
	if (unsent < tcp->mss_cache && length > DELAYED_ACK_MIN + 2 * tcp_least_round_trip(tcp))
		return HELD_BY_DELAYED_ACK;
	return HELD_BY_NOTHING;
}

/* A reader that has no room drops segments, which are sent again until it has, or just then. */
static inline u8 holdup_of_resent(const struct tcp_sock *tcp, const struct connection *connection,
				  u64 now)
{
	bool has_just_read =
		connection->holdup == HELD_BY_READER && now < connection->held_until + MILLISECOND;

	return tcp->snd_wnd < tcp->mss_cache || has_just_read ? HELD_BY_READER : HELD_BY_RETRANSMIT;
}

static inline bool closes_window(const struct sk_buff *segment)
{
	u16 window;

	return !bpf_probe_read_kernel(&window, sizeof(window), segment->data + TCP_WINDOW_OFFSET) &&
	       !window;
}

/* Whether a segment comes in the middle of a message, just as an ACK that was put off has gone. */
static inline bool follows_delayed_ack(const struct tcp_sock *tcp,
				       const struct connection *connection)
{
	u64 acknowledged = tcp->tcp_wstamp_ns;

	return connection->read > connection->written &&
	       acknowledged > connection->arrived + DELAYED_ACK_MIN &&
	       bpf_ktime_get_ns() < acknowledged + 2 * tcp_least_round_trip(tcp) + MILLISECOND;
}
