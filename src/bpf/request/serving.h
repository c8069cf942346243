/*
 * The life of a request on an accepted connection: opened, read, answered, counted. Linux 6.1
 * rounds each function's frame up, so one more level of calls would not fit in its stack.
 */
#pragma once

#include "bpf/request/framing.h"
#include "bpf/request/payload.h"
#include "bpf/request/waits.h"

/* The last tries may count another connection's reply before it is known to be whole. */
#define CLAIM_TRIES 32
#define POLITE_TRIES 16

static inline struct window_control *control(void)
{
	return (struct window_control *)area(REQUEST_AREA_CONTROLS) + config.set;
}

/* Counts the request in a slot that the caller has seized. Most go no further than this. */
__noinline int settle(u32 index, u32 ending)
{
	struct request_facts *facts = &slot_at(index)->facts;
	u64 duration = facts->end - facts->start;

	facts->ending = ending;
	if (ending == REQUEST_COMPLETE)
		histogram_add(REQUEST_AREA_DURATIONS, duration);
	else
		__sync_fetch_and_add(&control()->counters[REQUEST_CLOSED], 1);
	if (!window_is_wanted(control(), facts->start, duration) && !prepares_statement(facts))
		return 0;

	struct record *record = record_open(NULL, REQUEST_RECORD_ENDED);

	if (record)
		record_close(NULL, REQUEST_RECORD_ENDED, record,
			     copy_facts((struct request_facts *)record->payload, facts));
	return 0;
}

/* The index of a slot that is now seized, or -1. */
__noinline int claim_slot(void)
{
	u32 index = __sync_fetch_and_add(&table()->claims, 1);

	for (int tries = 0; tries < CLAIM_TRIES; tries++, index = bpf_get_prandom_u32()) {
		struct request_slot *slot = slot_at(index);
		u64 state = slot->state;
		bool evicts = SLOT_PHASE(state) == PHASE_ANSWERED && tries >= POLITE_TRIES;

		if ((SLOT_PHASE(state) != PHASE_COUNTED && !evicts) ||
		    __sync_val_compare_and_swap(&slot->state, state, PHASE_SEIZED) != state)
			continue;
		if (evicts)
			settle(index, REQUEST_COMPLETE);
		return (int)(index & (config.slot_count - 1));
	}
	__sync_fetch_and_add(&control()->counters[COUNTER_OVERFLOW], 1);
	return -1;
}

/* Counts the connection's request, if that is still to do. True if its slot is now seized. */
static __noinline bool finish_request(struct sock *sk, struct connection *connection, u64 now)
{
	struct request_facts *facts = &slot_at(connection->slot)->facts;
	enum request_phase phase = phase_of(connection);
	u32 ending = REQUEST_COMPLETE;

	if (phase == PHASE_SEIZED || !change_phase(connection, phase, PHASE_SEIZED))
		return false;
	if (phase == PHASE_COUNTED)
		return true;
	if (phase == PHASE_OPEN) {
		bool is_answered = has_sent(sk, connection);

		facts->written = facts->end = is_answered ? departure(sk, connection, now) : now;
		facts->end_ids = facts->ids;
		ending = is_answered ? REQUEST_COMPLETE : REQUEST_CLOSED;
	} else if (facts->is_stalled) {
		facts->end = now;
		facts->holdup = HELD_BY_READER;
	}
	settle(connection->slot, ending);
	return true;
}

static inline void close_connection(struct sock *sk, struct connection *connection)
{
	if (!config.serves || connection->role != ROLE_SERVED ||
	    !finish_request(sk, connection, bpf_ktime_get_ns()))
		return;
	change_phase(connection, PHASE_SEIZED, PHASE_COUNTED);
	give_up_slot(connection);
}

static inline void note_accepting(u16 port)
{
	if (port && !table()->served_ports[port])
		table()->served_ports[port] = true;
	if (table()->unaccepted_since)
		table()->unaccepted_since = 0;
}

/* The thread leaves the request that it read last, if that is still open, for the one in SLOT. */
static __always_inline void turn_to(const struct transfer *transfer, u32 slot, u64 start)
{
	struct socket_user *user = transfer->user;
	struct request_slot *last = slot_at(user->slot);

	if (last->state == SLOT_STATE(user->request, PHASE_OPEN))
		last->facts.turned = transfer->now;
	user->request = start;
	user->slot = slot;
}

static __noinline bool open_request(const struct transfer *transfer, u64 start)
{
	struct connection *connection = transfer->connection;
	struct sock *sk = transfer->sk;
	bool has_slot = finish_request(sk, connection, transfer->now);
	int index = has_slot ? (int)connection->slot : claim_slot();

	connection->request = 0;
	if (index < 0)
		return false;

	struct request_slot *slot = slot_at(index);
	struct request_facts *facts = &slot->facts;

	if (!has_slot) {
		connection->slot = index;
		slot->owner = facts->connection = connection->id;
		facts->port = is_unix(sk) ? 0 : sk->__sk_common.skc_num;
		describe_peer(&facts->peer, sk);
		facts->peer.pid = is_unix(sk) ? connection->writer >> 32 : 0;
		slot->socket = is_unix(sk) ? address_of(sk) : 0;
		note_accepting(facts->port);
	}
	if (slot->socket)
		*unix_slot_index(slot->socket) = index;
	slot->closed = 0;
	slot->last_read = transfer->now;
	__builtin_memset(facts, 0, offsetof(struct request_facts, connection));
	facts->start = start;
	facts->read = transfer->now;
	facts->ids = transfer->user->ids;
	goroutine_note_transfer(area(REQUEST_AREA_GOROUTINES), facts->ids, facts->read, start);
	turn_to(transfer, index, start);
	connection->request = start;
	connection->after = 0;
	connection->is_full = false;
	forget_sent(sk, connection);
	publish(&slot->state, SLOT_STATE(start, PHASE_OPEN));
	return true;
}

/* From now on the connection is not timed, and neither is its latest request. */
static inline void ignore_stream(struct connection *connection, enum request_counter kind)
{
	enum request_phase phase = phase_of(connection);

	if (phase != PHASE_SEIZED)
		change_phase(connection, phase, PHASE_COUNTED);
	count(kind);
	connection->role = ROLE_IGNORED;
	give_up_slot(connection);
}

/* Under TLS, HTTP/2 may show only after its first exchange, which must then not be counted. */
static __noinline bool reveals_http2(struct connection *connection, enum direction direction,
				     u32 size)
{
	const struct framing *framing = &connection->framing;
	enum request_phase phase = phase_of(connection);
	bool is_over = phase == PHASE_COUNTED;
	bool is_opening = framing->may_have_opened_http2 &&
			  (direction == INWARD ? phase == PHASE_ANSWERED : !is_over) &&
			  lacks_real_reply(&slot_at(connection->slot)->facts);
	bool is_first =
		is_over && framing->may_be_http2 == HTTP2_TURNS && !framing->handshake_records;
	u8 header[TLS_HEADER] = {};

	copy_payload(header, sizeof(header), direction, size);
	if (direction == INWARD ? !is_opening && !is_http2_acknowledgement(header)
				: !(is_opening || is_first) || !is_http2_settings(header))
		return false;
	ignore_stream(connection, SEEN_HTTP2);
	return true;
}

/* Whether the open request stays one. */
static inline bool obey(struct connection *connection, u32 verdict)
{
	if (verdict < SEEN_COUNT)
		ignore_stream(connection, verdict);
	else if (verdict != IS_ORDINARY)
		change_phase(connection, PHASE_OPEN, PHASE_COUNTED);
	return verdict == IS_ORDINARY;
}

/* Go's server reads a byte ahead in a goroutine of its own, which has no part in the request. */
static inline void pass_to_reader(const struct transfer *transfer, struct request_facts *facts)
{
	if (facts->size != 1 || !(transfer->user->ids & GOROUTINE_BIT))
		return;
	facts->ids = transfer->user->ids;
	facts->read = transfer->now;
	goroutine_note_transfer(area(REQUEST_AREA_GOROUTINES), facts->ids, facts->read,
				facts->start);
}

static __always_inline void read_request(const struct transfer *transfer, u32 size)
{
	struct connection *connection = transfer->connection;
	u64 arrived = connection->arrived > connection->read ? connection->arrived : transfer->now;

	if (phase_of(connection) == PHASE_OPEN && !has_sent(transfer->sk, connection)) {
		if (arrived != transfer->now)
			note_wait(transfer, WAITED_UPLOAD,
				  MAX(connection->read, connection->written), arrived);
	} else {
		if (connection->framing.may_be_http2 && reveals_http2(connection, INWARD, size))
			return;
		connection->after = 0;
		if (transfer->user->connection == connection->id && connection->request)
			note_wait(transfer, WAITED_IDLE, connection->written, arrived);
		if (!open_request(transfer, MIN(arrived, transfer->now)))
			return;
	}

	struct request_slot *slot = slot_at(connection->slot);
	struct request_facts *facts = &slot->facts;
	u64 copied = facts->copied;
	bool has_room = copied == facts->size;

	slot->last_read = transfer->now;
	pass_to_reader(transfer, facts);
	facts->size += size;
	barrier_var(copied);
	if (!has_room || copied >= REQUEST_PREFIX_MAX)
		return;
	facts->copied +=
		copy_payload(facts->prefix + copied, REQUEST_PREFIX_MAX - copied, INWARD, size);
	obey(connection, judge_request(facts, &connection->framing));
}

/* As do the requests of the protocols in which a reply shows whether it is whole. */
static inline bool starts_with_letter(const struct request_facts *facts)
{
	return facts->prefix[0] >= 'A' && facts->prefix[0] <= 'Z';
}

/* Whether these bytes begin the reply. */
static inline bool begin_reply(const struct transfer *transfer, struct request_facts *facts,
			       u32 size)
{
	struct connection *connection = transfer->connection;
	u32 room = starts_with_letter(facts) ? REPLY_PREFIX_MAX : REPLY_START_SIZE;

	facts->reply_copied = copy_payload(facts->reply, room, OUTWARD, size);

	u32 verdict = judge_reply(facts, &connection->framing);

	if (verdict != IS_INTERIM)
		return obey(connection, verdict);
	forget_sent(transfer->sk, connection);
	return false;
}

/* Whether they go on with it. */
static inline bool continues_reply(const struct transfer *transfer, enum request_phase phase,
				   u32 size)
{
	struct connection *connection = transfer->connection;

	if (connection->framing.is_tls && tls_holds(size - TLS_HEADER, TLS_ALERT_SIZE))
		return false;
	if (phase == PHASE_ANSWERED)
		return true;
	if (connection->request && !connection->was_unasked &&
	    transfer->now >= MAX(connection->read, connection->written) + REPLY_PAUSE_MAX) {
		connection->was_unasked = true;
		count(SEEN_UNASKED);
	}
	return false;
}

/* A read that was under way before the hooks were, or one that they do not see, as splice's. */
static inline bool was_read_unseen(struct sock *sk, const struct connection *connection)
{
	return !connection->read && !connection->request && connection->arrived &&
	       !sk->sk_receive_queue.qlen;
}

/* The last eight bytes of the reply, to which SIZE were just added. Most were copied whole. */
static __always_inline u64 reply_end(const struct request_facts *facts, u32 size)
{
	u64 at = facts->reply_size - sizeof(u64);

	barrier_var(at);
	if (at > REPLY_PREFIX_MAX - sizeof(u64) || facts->reply_size != facts->reply_copied)
		return written_end(facts->reply_end, size);
	return *(const u64 *)(facts->reply + at);
}

static __always_inline void write_reply(const struct transfer *transfer, u32 size)
{
	struct connection *connection = transfer->connection;
	struct socket_user *user = transfer->user;
	struct sock *sk = transfer->sk;

	if (was_read_unseen(sk, connection) && open_request(transfer, connection->arrived)) {
		slot_at(connection->slot)->facts.read = connection->read = connection->arrived;
		connection->sent_before--;
		slot_at(connection->slot)->delivered = transfer->now;
	}

	/* Another thread may open the next request at any moment, and that one is not answered. */
	u64 start = *(volatile u64 *)&connection->request;
	struct request_slot *slot = slot_at(connection->slot);
	struct request_facts *facts = &slot->facts;
	enum request_phase phase = phase_of(connection);

	if (connection->framing.may_be_http2 && reveals_http2(connection, OUTWARD, size))
		return;
	/* The request that these bytes answered has been counted by the next one's reader. */
	if (phase == PHASE_OPEN && !has_sent(sk, connection) &&
	    (!is_unix(sk) || unix_slot(slot->socket)))
		return;
	if (!(phase == PHASE_OPEN ? begin_reply(transfer, facts, size)
				  : continues_reply(transfer, phase, size)))
		return;
	facts->written = facts->end = MAX(departure(sk, connection, transfer->now), facts->end);
	facts->reply_size += size;
	if (starts_with_letter(facts))
		facts->reply_end = reply_end(facts, size);
	facts->end_ids = user->ids;
	goroutine_note_transfer(area(REQUEST_AREA_GOROUTINES), user->ids, facts->end, 0);
	facts->after = connection->after;
	facts->overtaken = user->answered > facts->read ? user->answered : 0;
	facts->holdup = HELD_BY_NOTHING;
	facts->is_stalled = false;
	user->answered = MAX(user->answered, facts->start);
	if (phase == PHASE_OPEN)
		__sync_val_compare_and_swap(&slot->state, SLOT_STATE(start, PHASE_OPEN),
					    SLOT_STATE(start, PHASE_ANSWERED));
}

/* The facts of a reply that has begun and is not yet counted, or NULL. */
static inline struct request_facts *reply_under_way(const struct connection *connection)
{
	return phase_of(connection) == PHASE_ANSWERED ? &slot_at(connection->slot)->facts : NULL;
}
