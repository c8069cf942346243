#include "event/socket_wait.h"

#include "event/raw.h"

static const char *const kinds[] = {"call", "upload", "idle", "send", NULL};
static const char *const holdups[] = {"none", "delayed_ack", "retransmit", "slow_reader", NULL};

struct raw_socket_wait {
	u8 prefix[FORMAT_PREFIX];
	u64 start_ns;
	u64 ready_ns;
	u64 after_ns;
	u8 kind;
	u8 holdup;
	u16 port;
	u32 address;
	u32 peer_pid;
	u32 peer_tid;
	u32 peer_comm;
	u32 label;
};

struct format *socket_wait_format(void)
{
	struct format *format = format_new();

	raw_add_enum(format, RAW_FIELD(struct raw_socket_wait, kind), kinds);
	raw_add_enum(format, RAW_FIELD(struct raw_socket_wait, holdup), holdups);
	format_add(format, RAW_FIELD(struct raw_socket_wait, start_ns));
	format_add(format, RAW_FIELD(struct raw_socket_wait, ready_ns));
	format_add(format, RAW_FIELD(struct raw_socket_wait, after_ns));
	format_add(format, RAW_STRING(struct raw_socket_wait, address));
	format_add(format, RAW_FIELD(struct raw_socket_wait, port));
	format_add(format, RAW_FIELD(struct raw_socket_wait, peer_pid));
	format_add(format, RAW_FIELD(struct raw_socket_wait, peer_tid));
	format_add(format, RAW_STRING(struct raw_socket_wait, peer_comm));
	format_add(format, RAW_STRING(struct raw_socket_wait, label));
	return format;
}

struct bytes socket_wait_encode(const struct socket_wait *wait, struct buffer *scratch)
{
	struct raw_socket_wait *raw = raw_start(scratch, sizeof(*raw));

	raw->kind = wait->kind;
	raw->holdup = wait->holdup;
	raw->start_ns = wait->start;
	raw->ready_ns = wait->ready;
	raw->after_ns = wait->after;
	raw->port = wait->port;
	raw->peer_pid = wait->peer_pid;
	raw->peer_tid = wait->peer_tid;
	raw_add_string(scratch, offsetof(struct raw_socket_wait, address), wait->address);
	raw_add_string(scratch, offsetof(struct raw_socket_wait, peer_comm), wait->peer_comm);
	raw_add_string(scratch, offsetof(struct raw_socket_wait, label), wait->label);
	return raw_contents(scratch);
}

struct socket_wait socket_wait_decode(const struct event *event)
{
	struct raw_socket_wait raw;

	raw_read(event, &raw, sizeof(raw));

	u64 ready = MIN(raw.ready_ns, event->time);

	return (struct socket_wait){
		.kind = MIN(raw.kind, WAIT_SEND),
		.holdup = MIN(raw.holdup, HOLDUP_SLOW_READER),
		.start = MIN(raw.start_ns, ready),
		.ready = ready,
		.after = raw.after_ns,
		.address = raw_string(event, raw.address),
		.port = raw.port,
		.peer_pid = raw.peer_pid,
		.peer_tid = raw.peer_tid,
		.peer_comm = raw_string(event, raw.peer_comm),
		.label = raw_string(event, raw.label),
	};
}
