/*
 * A request's label, from its first bytes: `GET /users/{id}`, `HSET`, `SELECT * FROM t WHERE k =
 * ?`.
 *
 * weir sees few of a connection's requests, so each is recognised from its own bytes. A label names
 * the kind of request and holds none of its data: no key, value, literal, query string or header.
 * Bytes that might be data are left out. A label is UTF-8 without control characters.
 */
#pragma once

#include "abi/request.h"
#include "base/memory.h"

#define REQUEST_LABEL_MAX 127

enum protocol {
	PROTOCOL_UNKNOWN,
	PROTOCOL_HTTP,
	PROTOCOL_REDIS,
	PROTOCOL_MEMCACHED,
	PROTOCOL_POSTGRESQL,
	PROTOCOL_MYSQL,
	PROTOCOL_TLS,
	PROTOCOL_COUNT,
};

/* "unknown" for a number that is no protocol. */
const char *protocol_name(enum protocol protocol);

struct exchange {
	u64 connection;		/* never reused for another connection */
	struct bytes request;	/* its first bytes; only REQUEST_PREFIX_MAX are read */
	bool is_cut;		/* the request had more bytes than these */
	struct bytes reply;	/* its first bytes, or none; 9 are enough for a label */
	u64 reply_size;		/* so far */
	struct bytes reply_end; /* its last bytes so far, or none */
};

/* From a W3C `traceparent` header. */
struct trace_context {
	u8 trace_id[16];
	u8 parent_span_id[8];
	u8 flags;
};

struct request_label {
	enum protocol protocol;
	char text[REQUEST_LABEL_MAX + 1]; /* may be empty; ends in "..." if there was more */
	bool has_trace;
	struct trace_context trace;
};

/* Whether the reply shows for certain that more of it is to come. */
bool exchange_is_unfinished(const struct exchange *exchange);

struct labeller *labeller_new(void);
void labeller_free(struct labeller *labeller);
DEFINE_AUTO(struct labeller *, labeller_free)

void labeller_label(struct labeller *labeller, const struct exchange *exchange,
		    struct request_label *label);
/*
 * Remembers the statements that a request prepares, to label the requests that run them. Other
 * requests are ignored. PostgreSQL's unnamed statement is replaced by each Parse, so pass either
 * all of those or none.
 */
void labeller_learn(struct labeller *labeller, const struct exchange *exchange);
