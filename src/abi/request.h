/*
 * Requests on sockets, as bpf/request.bpf.c keeps them and user space watches them.
 *
 * A reply is known to be whole only once its connection is read again, closed or long quiet. Until
 * then its request waits in a slot, which outlives the socket. A slot's state is its request's
 * start and a phase. Whoever swaps that for another owns the request and counts it, so it is
 * counted exactly once, whether by a program or by user space.
 */
#pragma once

#include <linux/types.h>

#define REQUEST_PREFIX_MAX 1024
#define REPLY_PREFIX_MAX 512 /* of HTTP, for its headers */
#define REPLY_START_SIZE 16  /* of the rest */
#define REQUEST_PORTS_MAX 16
#define REPLY_PAUSE_MAX 2000000000ULL /* a longer silence ends a reply that seems whole */

enum request_phase {
	PHASE_COUNTED, /* anyone may take the slot */
	PHASE_SEIZED,
	PHASE_OPEN,
	PHASE_ANSWERED,
};

#define SLOT_STATE(start, phase) ((start) << 2 | (phase))
#define SLOT_PHASE(state) ((enum request_phase)((state)&3))

/* The other end of a socket. */
struct socket_peer {
	__u16 family;
	__u16 port;
	__u32 pid; /* or 0 */
	__u8 address[16];
};

/* A record holds these up to the end of what was copied. */
struct request_facts {
	__u64 start;
	__u64 read;    /* its first bytes */
	__u64 written; /* the last of its reply */
	__u64 end;     /* when those had left */
	__u64 after;
	__u64 overtaken;
	__u64 turned;
	__u64 ids; /* pid << 32 | tid of the thread that read it */
	__u64 end_ids;
	__u64 size;
	__u64 reply_size;
	__u64 reply_end; /* its last eight bytes, or 0 */
	__u16 copied;
	__u16 reply_copied;
	__u8 holdup;	 /* between `written` and `end` */
	__u8 is_stalled; /* the reply waits for its reader, however long it is silent */
	__u8 ending;
	__u64 connection; /* this and the next two last as long as the slot stays with it */
	__u16 port;
	struct socket_peer peer;
	__u8 reply[REPLY_PREFIX_MAX];
	__u8 prefix[REQUEST_PREFIX_MAX];
};

#define MYSQL_PREPARE 0x16

/* Whether later requests may run a statement that this one names. */
static inline _Bool prepares_statement(const struct request_facts *facts)
{
	const __u8 *bytes = facts->prefix;

	if (facts->copied <= 5)
		return 0;
	if (bytes[4] == MYSQL_PREPARE && !bytes[3] && !bytes[2])
		return 1;
	if (bytes[0] != 'P' || bytes[1])
		return 0;

	/* An unnamed statement that is bound at once is in its own request's label. */
	__u64 next = 1 + (bytes[3] << 8 | bytes[4]);

	return bytes[5] || next >= REQUEST_PREFIX_MAX || next >= facts->copied ||
	       bytes[next] != 'B';
}

struct request_slot {
	_Alignas(64) __u64 state;
	__u64 last_read;
	/* Of a Unix socket, which its peer cannot reach but by its address. */
	__u64 socket;
	__u64 delivered; /* when the peer last got bytes of this reply, or 0 */
	__u64 closed;	 /* when the peer found it closed, or 0 */
	struct request_facts facts;

	/*
	 * Bytes often arrive on another CPU than the reader's, which never needs these. A CPU also
	 * fetches the cache line after the one that it uses, so they have two.
	 */
	_Alignas(128) __u64 owner; /* the connection's id, or 0 once it is no longer timed */
	__u64 arrival;		   /* if after `last_read`, of bytes that are still unread */
};

/* As enum socket_wait_kind, enum holdup and enum window_ending have them in the file format. */
enum {
	WAITED_CALL,
	WAITED_UPLOAD,
	WAITED_IDLE,
	WAITED_SEND,
	WAITED_KINDS
};
enum {
	HELD_BY_NOTHING,
	HELD_BY_DELAYED_ACK,
	HELD_BY_RETRANSMIT,
	HELD_BY_READER
};
enum {
	REQUEST_COMPLETE,
	REQUEST_CLOSED = 5
};

#define SOCKET_PATH_MAX 108

struct wait_facts {
	__u64 start;
	__u64 ready;
	__u64 after;
	__u32 peer_tid;
	__u8 kind;
	__u8 holdup;
	__u8 has_last;
	struct socket_peer peer;
};

/* That of an idle connection goes on with the facts of its last request. */
struct wait_record {
	struct wait_facts facts;
	__u32 path_size;
	__u8 path[SOCKET_PATH_MAX];
	struct request_facts last[];
};

/* Waits are rationed by the octave of their length, so that many short ones hide no long one. */
#define WAIT_FLOOR_BITS 20 /* about 1 ms */
#define WAIT_OCTAVES 8
#define WAIT_RATION(octave) (64U << (octave)) /* between two sweeps */

enum request_counter {
	/* Connections that do not take turns. */
	SEEN_HTTP2,
	SEEN_WEBSOCKET,
	SEEN_SUBSCRIPTION,
	SEEN_REPLICATION,

	SEEN_OLD_TLS, /* connections whose handshake was not seen */
	SEEN_UNASKED, /* connections that were written to long after a reply */
	SEEN_OTHER_PORT,
	SEEN_CALLER, /* connections that a task in scope opened */
	SEEN_DATAGRAM,
	SEEN_UNRECORDED_WAIT,
	SEEN_COUNT,
};

/* What a thread last did with sockets. Two threads that share an entry only lose evidence. */
struct socket_user {
	_Alignas(64) __u64 ids;
	__u64 connection;
	__u64 after;	/* the wait from which its last read follows */
	__u64 answered; /* the latest start of a request that it answered */
	__u64 request;	/* the start of the last that it read, */
	__u32 slot;	/* and where that is */
};

/* A TCP connection that a task in scope opened, and who was seen to read its other end. */
struct known_callee {
	__u64 flow;
	__u64 pid;
};

#define SOCKET_USERS 16384
#define CALLEES 4096
#define UNIX_ENDS 65536

struct request_table {
	_Alignas(64) __u64 claims; /* no slot beyond this many was ever used */
	__u64 connections;
	/* The first arrival at one of `served_ports` since a new connection was last read, or 0. */
	__u64 unaccepted_since;
	_Alignas(64) __u8 served_ports[1 << 16];
	_Alignas(64) __u64 counters[SEEN_COUNT];
	_Alignas(64) __u32 waits[WAITED_KINDS][WAIT_OCTAVES]; /* user space clears them */
	_Alignas(64) __u32 has_callees;
	struct known_callee callees[CALLEES];
	__u32 unix_slots[UNIX_ENDS]; /* by a socket's address */
	struct socket_user users[SOCKET_USERS];
	struct request_slot slots[]; /* and one more, as the verifier cannot follow an append */
};

struct request_config {
	__u32 slot_count; /* a power of two */
	__u32 serves;	  /* or else only the waits of callers are wanted */
	__u32 set;	  /* the index of the windows' control */
	__u32 port_count;
	__u16 ports[REQUEST_PORTS_MAX];
	/* System calls by where their bytes are: the first of each pair reads, the other writes. */
	__u32 plain_calls[2], addressed_calls[2], vector_calls[2], message_calls[2];
};

enum {
	REQUEST_AREA_TABLE,
	REQUEST_AREA_CONTROLS,
	REQUEST_AREA_DURATIONS,
	REQUEST_AREA_GOROUTINES,
};
enum {
	REQUEST_RECORD_ENDED,
	REQUEST_RECORD_WAIT
};
