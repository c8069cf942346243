#include "protocols/protocols.h"

#include "protocols/parser.h"

struct labeller {
	struct statements statements;
	struct label_draft draft;
};

static const struct protocol_parser *const parsers[PROTOCOL_COUNT] = {
	[PROTOCOL_HTTP] = &http_parser,		  [PROTOCOL_REDIS] = &redis_parser,
	[PROTOCOL_MEMCACHED] = &memcached_parser, [PROTOCOL_POSTGRESQL] = &postgresql_parser,
	[PROTOCOL_MYSQL] = &mysql_parser,	  [PROTOCOL_TLS] = &tls_parser,
};

const char *protocol_name(enum protocol protocol)
{
	return protocol < PROTOCOL_COUNT && parsers[protocol] ? parsers[protocol]->name : "unknown";
}

bool exchange_is_unfinished(const struct exchange *exchange)
{
	for (enum protocol each = PROTOCOL_HTTP; each < PROTOCOL_COUNT; each++)
		if (parsers[each]->is_unfinished && parsers[each]->is_unfinished(exchange))
			return true;
	return false;
}

struct labeller *labeller_new(void)
{
	return xcalloc(1, sizeof(struct labeller));
}

void labeller_free(struct labeller *labeller)
{
	if (!labeller)
		return;
	statements_deinit(&labeller->statements);
	buffer_deinit(&labeller->draft.text);
	free(labeller);
}

/* The exchange within its limit, less the PROXY header that a load balancer may put first. */
static struct exchange trim(const struct exchange *whole)
{
	static const char binary_header[12] = "\r\n\r\n\0\r\nQUIT\n";
	struct cursor request =
		cursor_over(whole->request.data, MIN(whole->request.size, REQUEST_PREFIX_MAX));
	struct exchange exchange = *whole;
	struct cursor line;

	if (scan_text(&request, "PROXY TCP")) {
		scan_line(&request, &line);
	} else if (request.left >= sizeof(binary_header) &&
		   !memcmp(request.at, binary_header, sizeof(binary_header))) {
		cursor_take(&request, sizeof(binary_header) + 2);
		cursor_take(&request, scan_big_endian(&request, 2));
	}
	exchange.request = (struct bytes){request.at, request.left};
	exchange.is_cut |= whole->request.size > REQUEST_PREFIX_MAX;
	return exchange;
}

/* Leaves the label in the labeller's draft. */
static enum protocol recognise(struct labeller *labeller, const struct exchange *exchange)
{
	struct cursor reply = cursor_over_bytes(exchange->reply);
	/*
	 * The body of an upload is a request of its own after `100 Continue`, and can be anything.
	 */
	enum protocol last = scan_text(&reply, "HTTP") ? PROTOCOL_HTTP : PROTOCOL_COUNT - 1;

	for (enum protocol each = PROTOCOL_HTTP; each <= last && exchange->request.size; each++) {
		labeller->draft.text.size = 0;
		labeller->draft.has_trace = false;
		if (parsers[each]->label(exchange, &labeller->statements, &labeller->draft))
			return each;
	}
	return PROTOCOL_UNKNOWN;
}

void labeller_label(struct labeller *labeller, const struct exchange *exchange,
		    struct request_label *label)
{
	struct exchange trimmed = trim(exchange);
	struct label_draft *draft = &labeller->draft;

	*label = (struct request_label){.protocol = recognise(labeller, &trimmed)};
	if (label->protocol == PROTOCOL_UNKNOWN)
		return;
	label_shorten(&draft->text);
	memcpy(label->text, buffer_text(&draft->text), draft->text.size);
	label->has_trace = draft->has_trace;
	if (draft->has_trace)
		label->trace = draft->trace;
}

void labeller_learn(struct labeller *labeller, const struct exchange *exchange)
{
	struct exchange trimmed = trim(exchange);
	const struct protocol_parser *parser = parsers[recognise(labeller, &trimmed)];

	if (parser && parser->learn)
		parser->learn(&trimmed, &labeller->statements);
}
