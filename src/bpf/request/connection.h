/* What is kept with each socket and each thread, and the slots that hold requests. */
#pragma once

#include "abi/window.h"
#include "bpf/goroutine.h"
#include "bpf/request/socket.h"

#define MILLISECOND 1000000ULL

/* The compiler must not make one load of this and of one from a map, which the verifier refuses. */
#define READ_APART(member)                                  \
	({                                                  \
		__typeof__(0 + (member)) value_ = (member); \
		barrier_var(value_);                        \
		value_;                                     \
	})

CONFIG(struct request_config);

enum role {
	ROLE_UNKNOWN, /* no task in scope has used it */
	ROLE_SERVED,
	ROLE_CALLER,
	ROLE_IGNORED,
};

/* What a connection's framing has shown so far. */
struct framing {
	u8 has_spoken;
	u8 is_tls;
	u8 handshake_records;	    /* how many more encrypted ones the handshake may have */
	u8 may_be_http2;	    /* for how many more turns */
	bool may_have_opened_http2; /* the first record, by its size */
};

/*
 * Bytes often arrive on another CPU than the reader's. What an arrival needs comes first, and reads
 * and writes seldom change it. The rest lies beyond the cache lines that such a CPU fetches ahead.
 */
struct connection {
	u64 id;
	u64 arrived;	 /* the oldest bytes that were unread when the latest came */
	u64 writer;	 /* the ids of the task that was running then */
	u32 read_before; /* TCP's count of the bytes that had been read then */
	u32 slot;
	u8 role;
	u64 apart[18];

	u64 read;
	u64 written;
	u64 after; /* the wait from which its last read or write follows */

	u64 request;	 /* the start of its latest */
	u32 sent_before; /* TCP's count of the bytes written when that began */

	/* Bytes that were written could not leave, or the peer's could not come. */
	u64 held_since, held_until;
	u8 holdup;
	u8 is_full; /* its last write left no room for another */

	u8 was_unasked;
	struct framing framing;
};

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct connection);
} connections SEC(".maps");

/* One read or write by a task in scope. */
struct transfer {
	struct sock *sk;
	struct connection *connection;
	struct socket_user *user;
	u64 now;
};

static inline struct request_table *table(void)
{
	return area(REQUEST_AREA_TABLE);
}

static inline void count(enum request_counter counter)
{
	__sync_fetch_and_add(&table()->counters[counter], 1);
}

static inline struct connection *connection_of(struct sock *sk, bool creates)
{
	return bpf_sk_storage_get(&connections, sk, NULL,
				  creates ? BPF_SK_STORAGE_GET_F_CREATE : 0);
}

static inline struct socket_user *user_at(u64 ids)
{
	return &table()->users[ids % SOCKET_USERS];
}

/* As current_ids() in a call on a socket, but with the goroutine's id for the thread's. */
static inline u64 socket_user_ids(void)
{
	struct goroutine_table *goroutines = area(REQUEST_AREA_GOROUTINES);
	u64 ids = current_ids();
	struct go_process_slot *process = goroutines ? go_process_of(goroutines, ids >> 32) : NULL;

	if (!process || process->wish == GO_UNFOLLOWABLE)
		return ids;

	u64 g = g_register(), as_goroutine = ids >> 32 << 32 | goroutine_id(ids >> 32, g);

	/* What has used a socket before is known to be a g, which spares a read. */
	if (process->wish == GO_USES_SOCKETS && user_at(as_goroutine)->ids == as_goroutine)
		return as_goroutine;
	if (!g || user_word(g + G_SELF) != g)
		return ids;
	if (process->wish == GO_FOLLOWABLE) {
		process->wish = GO_USES_SOCKETS;
		ring_doorbell();
	}
	return as_goroutine;
}

static inline struct socket_user *current_user(void)
{
	u64 ids = socket_user_ids();
	struct socket_user *user = user_at(ids);

	if (user->ids != ids) {
		user->ids = ids;
		user->connection = user->after = user->answered = user->request = 0;
	}
	return user;
}

static inline struct request_slot *slot_at(u32 index)
{
	return &table()->slots[index & (config.slot_count - 1)];
}

/* The phase of the connection's latest request. If its slot has gone to another, it is seized. */
static inline enum request_phase phase_of(const struct connection *connection)
{
	u64 state = *(volatile u64 *)&slot_at(connection->slot)->state;

	return connection->request && state >> 2 == connection->request ? SLOT_PHASE(state)
									: PHASE_SEIZED;
}

static inline bool change_phase(const struct connection *connection, enum request_phase from,
				enum request_phase to)
{
	u64 state = SLOT_STATE(connection->request, from);

	return __sync_val_compare_and_swap(&slot_at(connection->slot)->state, state,
					   SLOT_STATE(connection->request, to)) == state;
}

/* What arrives from now on is no request. */
static inline void give_up_slot(struct connection *connection)
{
	struct request_slot *slot = slot_at(connection->slot);

	if (slot->owner == connection->id)
		slot->owner = 0;
	connection->request = 0;
}

static inline u32 *unix_slot_index(u64 socket)
{
	return &table()->unix_slots[(socket * WINDOW_HASH >> 32) % UNIX_ENDS];
}

/* The slot of a served Unix socket, unless another's address has taken its place; or NULL. */
static inline struct request_slot *unix_slot(u64 socket)
{
	struct request_slot *slot = slot_at(*unix_slot_index(socket));

	return socket && slot->socket == socket ? slot : NULL;
}

/*
 * A write is heard of only when its call returns, and by then the peer may have asked again and
 * another thread read that. So whether and when bytes were sent is asked of the socket.
 */
static inline bool has_sent(struct sock *sk, const struct connection *connection)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);

	return tcp ? READ_APART(tcp->write_seq) != connection->sent_before
		   : slot_at(connection->slot)->delivered != 0;
}

static inline void forget_sent(struct sock *sk, struct connection *connection)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);

	if (tcp)
		connection->sent_before = tcp->write_seq;
	slot_at(connection->slot)->delivered = 0;
}

/* Of a write that has just returned. TCP has read the clock if it sent the bytes. */
static inline u64 time_of_write(struct sock *sk)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);

	return tcp && !tcp_unsent(tcp) ? READ_APART(tcp->tcp_clock_cache) : bpf_ktime_get_ns();
}

static inline u64 departure(struct sock *sk, const struct connection *connection, u64 now)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
	u64 time = slot_at(connection->slot)->delivered;

	if (tcp)
		time = tcp_unsent(tcp) ? now : READ_APART(tcp->tcp_wstamp_ns);
	return time > connection->read && time < now ? time : now;
}

/* Says how many bytes that took. */
static inline u64 copy_facts(struct request_facts *to, const struct request_facts *facts)
{
	u64 size = offsetof(struct request_facts, prefix) + facts->copied;

	barrier_var(size);
	if (size > sizeof(*facts))
		size = sizeof(*facts);
	bpf_probe_read_kernel(to, size, facts);
	return size;
}

/* Stores VALUE where other CPUs must not see it before the stores that came earlier. */
static inline void publish(u64 *word, u64 value)
{
#if defined(__x86_64__)
	barrier();
	*(volatile u64 *)word = value;
#else
	__sync_lock_test_and_set(word, value);
#endif
}
