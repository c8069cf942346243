/* From what the programs know of a request or a wait to the events of the file format. */
#include "capture/requests/run.h"
#include "event/socket_wait.h"
#include "runtime/histogram.h"

#include <arpa/inet.h>
#include <stdio.h>

#define COMMS_MAX 4096

_Static_assert((int)WAITED_SEND == WAIT_SEND && (int)HELD_BY_READER == HOLDUP_SLOW_READER &&
		       (int)REQUEST_CLOSED == ENDED_BY_CLOSE,
	       "the programs use the file format's numbers");

struct address_text {
	char text[SOCKET_PATH_MAX + 1];
};

static struct bytes bytes_of(const char *text)
{
	return (struct bytes){(const u8 *)text, strlen(text)};
}

static struct address_text show_address(const struct socket_peer *peer)
{
	struct address_text address = {};
	struct in6_addr v6;

	memcpy(&v6, peer->address, sizeof(v6));
	if (peer->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&v6))
		inet_ntop(AF_INET, &v6.s6_addr32[3], address.text, sizeof(address.text));
	else if (peer->family != AF_UNIX)
		inet_ntop(peer->family, &v6, address.text, sizeof(address.text));
	return address;
}

/* An abstract name starts with a NUL, which is written as `@`. */
static struct address_text show_path(const struct wait_record *wait)
{
	struct address_text path = {};

	memcpy(path.text, wait->path, MIN(wait->path_size, SOCKET_PATH_MAX));
	if (wait->path_size && !path.text[0])
		path.text[0] = '@';
	return path;
}

static void add_peer(struct buffer *out, const struct socket_peer *peer)
{
	struct address_text address = show_address(peer);

	if (peer->family != AF_UNIX)
		buffer_printf(out, strchr(address.text, ':') ? "[%s]:%u" : "%s:%u", address.text,
			      peer->port);
	else if (peer->pid)
		buffer_printf(out, "pid %u", peer->pid);
}

static void add_hex(struct buffer *out, const u8 *bytes, size_t size)
{
	buffer_add_char(out, '-');
	for (size_t i = 0; i < size; i++)
		buffer_printf(out, "%02x", bytes[i]);
}

static void add_traceparent(struct buffer *out, const struct trace_context *trace)
{
	buffer_add_text(out, "00");
	add_hex(out, trace->trace_id, sizeof(trace->trace_id));
	add_hex(out, trace->parent_span_id, sizeof(trace->parent_span_id));
	add_hex(out, &trace->flags, 1);
}

static struct bytes comm_of(struct requests *requests, u32 pid)
{
	char *comm = table_get(&requests->comms, pid);
	struct task_status status;

	if (!comm && pid && procfs_status(pid, &status)) {
		if (requests->comms.count == COMMS_MAX)
			requests_forget_comms(requests);
		table_put(&requests->comms, pid, comm = xstrdup(status.comm));
	}
	return bytes_of(comm ?: "");
}

void requests_forget_comms(struct requests *requests)
{
	table_each(entry, &requests->comms)
		free(entry->value);
	table_deinit(&requests->comms);
}

static struct exchange exchange_of(const struct request_facts *facts)
{
	return (struct exchange){
		.connection = facts->connection,
		.request = {facts->prefix, MIN(facts->copied, REQUEST_PREFIX_MAX)},
		.is_cut = facts->size > facts->copied,
		.reply = {facts->reply, MIN(facts->reply_copied, REPLY_PREFIX_MAX)},
		.reply_size = facts->reply_size,
		.reply_end = {(const u8 *)&facts->reply_end,
			      facts->reply_end ? sizeof(facts->reply_end) : 0},
	};
}

bool reply_is_unfinished(const struct request_facts *facts)
{
	struct exchange exchange = exchange_of(facts);

	return exchange_is_unfinished(&exchange);
}

/* Of EVENT, the time, the CPU and the thread are used. */
static struct error *send_wait(struct requests *requests, const struct wait_record *record,
			       struct event event, struct sink *next)
{
	const struct wait_facts *facts = &record->facts;
	struct address_text address =
		facts->peer.family == AF_UNIX ? show_path(record) : show_address(&facts->peer);
	struct request_label parsed = {};

	if (facts->has_last) {
		struct exchange exchange = exchange_of(record->last);

		labeller_label(requests->labeller, &exchange, &parsed);
	}

	struct socket_wait wait = {
		.kind = facts->kind,
		.holdup = facts->holdup,
		.start = facts->start,
		.ready = facts->ready,
		.after = facts->after,
		.address = bytes_of(address.text),
		.port = facts->peer.port,
		.peer_pid = facts->peer.pid,
		.peer_tid = facts->peer_tid,
		.peer_comm = comm_of(requests, facts->peer.pid),
		.label = bytes_of(parsed.text),
	};

	event.stream = requests->socket_waits;
	event.sample =
		(struct sample){.period = 1, .raw = socket_wait_encode(&wait, &requests->raw)};
	return sink_event(next, &event);
}

struct error *wait_hand_on(struct requests *requests, const struct event *record, struct sink *next)
{
	return send_wait(requests, (const void *)(record->sample.raw.data + FORMAT_PREFIX), *record,
			 next);
}

static struct event event_of(u64 ids, u64 time, u32 cpu)
{
	return (struct event){EVENT_SAMPLE, cpu, ids >> 32, ids, time};
}

/* If the reply's last bytes left long after they were written, that wait ends the window. */
static struct error *add_last_wait(struct requests *requests, const struct request_facts *facts,
				   u32 cpu, struct sink *next, u64 *after)
{
	struct wait_record wait = {{.start = facts->written,
				    .ready = facts->end,
				    .after = *after,
				    .kind = WAITED_SEND,
				    .holdup = facts->holdup,
				    .peer = facts->peer}};

	if (!requests->socket_waits || facts->ending != ENDED_COMPLETE ||
	    facts->end < facts->written + (1 << WAIT_FLOOR_BITS))
		return NULL;
	*after = facts->end;
	return send_wait(requests, &wait, event_of(facts->end_ids, facts->end, cpu), next);
}

static void add_to_row(const struct requests *requests, const struct request_facts *facts,
		       const struct request_label *parsed)
{
	struct request_key key = {facts->port};

	snprintf(key.protocol, sizeof(key.protocol), "%s", protocol_name(parsed->protocol));
	snprintf(key.label, sizeof(key.label), "%s", parsed->text);
	if (facts->ending == ENDED_COMPLETE)
		row_recipe_add_request(requests->recipe, &key, facts->end - facts->start);
}

void requests_complete_rows(const struct requests *requests)
{
	struct row_table *table = requests->recipe->table;
	struct histogram_counts all;

	histogram_area_read(&requests->watched->set.durations, &all);
	row_table_complete(table, &all);
}

struct error *request_hand_on(struct requests *requests, const struct request_facts *facts, u32 cpu,
			      struct sink *next)
{
	SCOPED(buffer_deinit) struct buffer peer = {}, traceparent = {};
	struct exchange exchange = exchange_of(facts);
	struct request_label parsed;
	u64 after = facts->after > facts->start ? facts->after : 0;

	labeller_label(requests->labeller, &exchange, &parsed);
	if (prepares_statement(facts))
		labeller_learn(requests->labeller, &exchange);
	if (requests->recipe) {
		add_to_row(requests, facts, &parsed);
		return NULL;
	}
	add_peer(&peer, &facts->peer);
	if (parsed.has_trace)
		add_traceparent(&traceparent, &parsed.trace);
	TRY(add_last_wait(requests, facts, cpu, next, &after));

	struct window window = {
		.key = facts->connection,
		.start = facts->start,
		.duration = facts->end - facts->start,
		.ending = facts->ending,
		.end_tid = facts->ending == ENDED_COMPLETE ? (u32)facts->end_ids : 0,
		.label = bytes_of(parsed.text),
		.binding = BOUND_TO_CONNECTION,
		.request = {facts->read - facts->start, after, facts->overtaken, facts->turned,
			    facts->port, bytes_of(protocol_name(parsed.protocol)),
			    bytes_of(buffer_text(&peer)), bytes_of(buffer_text(&traceparent))},
	};

	return windows_judge(requests->windows, requests->watched, &window,
			     event_of(facts->ids, facts->end, cpu));
}
