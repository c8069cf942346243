/*
 * weir:socket_wait: a long time during which a socket had nothing for its process, or could not get
 * rid of what it was given. It is a sample of the thread that read what came, stamped with that
 * read; or of the thread that wrote, stamped with the end of the wait.
 *
 * A thread that serves one request at a time sleeps through such a wait. An event loop does not, so
 * waits are linked backwards: a write is taken to follow from the last read of its thread. A wait
 * is known by its event's time. Its `after`, like a window's, is the latest earlier wait that was
 * long enough to be recorded and from which it follows; a request that is read follows from none.
 */
#pragma once

#include "base/buffer.h"
#include "event/recording.h"

enum socket_wait_kind {
	WAIT_CALL,   /* on a socket that the process opened: from its write or connect to the answer
		      */
	WAIT_UPLOAD, /* on an accepted one: for the rest of a request */
	WAIT_IDLE,   /* from a reply to the next request, by a thread that used no other socket */
	WAIT_SEND,   /* from a write until its bytes had left */
};

/* Where TCP and not the other program took the time. */
enum holdup {
	HOLDUP_NONE,
	HOLDUP_DELAYED_ACK,
	HOLDUP_RETRANSMIT,
	HOLDUP_SLOW_READER,
};

/* Its strings are borrowed, and need not end with a NUL. */
struct socket_wait {
	enum socket_wait_kind kind;
	enum holdup holdup;
	u64 start;
	u64 ready; /* its end: the data arrived, though it may have been read later */
	u64 after; /* or 0 */

	/* The other end. */
	struct bytes address; /* "127.0.0.1", "::1", or a Unix socket's path */
	u16 port;
	u32 peer_pid; /* if it is on this machine and known; else 0 */
	u32 peer_tid; /* the same of the thread that wrote what arrived */
	struct bytes peer_comm;

	struct bytes label; /* of an idle connection's last request */
};

struct format *socket_wait_format(void);
/* Replaces the contents of SCRATCH with a sample's raw data, and returns it. */
struct bytes socket_wait_encode(const struct socket_wait *wait, struct buffer *scratch);
/* Takes any bytes: enums come out in range, and start <= ready <= the event's time. */
struct socket_wait socket_wait_decode(const struct event *event);
