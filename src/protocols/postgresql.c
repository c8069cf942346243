/* PostgreSQL's protocol 3: the statements that a batch of messages prepares or runs. */
#include "protocols/parser.h"
#include "protocols/sql.h"

#include <ctype.h>

/* The server's limit is higher, but any four letters would pass that one. */
#define MESSAGE_MAX (128 * MIB)
#define STARTUP_MAX 10000

struct postgresql_message {
	u8 type;
	struct cursor body;
	bool is_cut;
};

/* For a batch with no statement, by its first message. */
static const char *const fixed_labels[128] = {
	['p'] = "(authentication)", ['C'] = "(close)",	       ['D'] = "(describe)",
	['E'] = "(execute)",	    ['F'] = "(function call)", ['H'] = "(flush)",
	['S'] = "(sync)",	    ['X'] = "(terminate)",     ['c'] = "(copy data)",
	['d'] = "(copy data)",	    ['f'] = "(copy data)",     ['Q'] = UNREADABLE_QUERY,
	['P'] = UNREADABLE_QUERY,   ['B'] = UNSEEN_STATEMENT,
};

/* The first message of a connection has a code in place of a type. */
static const char *startup_label(const struct exchange *exchange)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	u32 length = scan_big_endian(&request, 4);
	u32 major = scan_big_endian(&request, 2);
	u32 minor = scan_big_endian(&request, 2);

	if (request.overrun || length > STARTUP_MAX ||
	    (exchange->is_cut ? length < exchange->request.size : length != exchange->request.size))
		return NULL;
	if (major == 3)
		return "(startup)";
	if (major != 1234 || minor < 5678 || minor > 5680)
		return NULL;
	return minor == 5678 ? "(cancel)" : "(encryption request)";
}

/* Returns false, and takes nothing, unless a valid header comes next. */
static bool next_message(struct cursor *request, struct postgresql_message *message)
{
	struct cursor rest = *request;
	u8 type = cursor_read(&rest, u8);
	u32 length = scan_big_endian(&rest, 4);

	if (rest.overrun || type >= ARRAY_SIZE(fixed_labels) || !fixed_labels[type] || length < 4 ||
	    length > MESSAGE_MAX)
		return false;
	message->type = type;
	message->is_cut = length - 4 > rest.left;
	message->body = cursor_split(&rest, MIN(length - 4, rest.left));
	*request = rest;
	return true;
}

static bool is_framed(const struct exchange *exchange)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	struct postgresql_message message = {};

	while (next_message(&request, &message))
		;
	return exchange->is_cut ? message.type && request.left < 5
				: !request.left && !message.is_cut;
}

/* Takes a string and its NUL, or all that is left. */
static struct bytes scan_string(struct cursor *body)
{
	size_t length = strnlen((const char *)body->at, body->left);
	struct bytes string = {body->at, length};

	cursor_take(body, length + 1);
	return string;
}

static bool add_sql(struct buffer *out, struct cursor *body)
{
	struct bytes text = scan_string(body);

	return sql_normalise(out, SQL_POSTGRESQL, text, body->overrun);
}

static bool is_name(struct bytes name)
{
	for (size_t i = 0; i < name.size; i++)
		if (!isprint(name.data[i]))
			return false;
	return true;
}

/* The name of the statement that a Bind runs. */
static bool scan_bind(struct cursor body, struct bytes *name)
{
	struct bytes portal = scan_string(&body);

	*name = scan_string(&body);

	u32 formats = scan_big_endian(&body, 2);

	return !body.overrun && is_name(portal) && is_name(*name) &&
	       (!formats || scan_big_endian(&body, 2) <= 1);
}

/* Whether a Parse among the messages of EARLIER has prepared NAME. */
static bool is_prepared_in(struct cursor earlier, struct bytes name)
{
	for (struct postgresql_message message; next_message(&earlier, &message);) {
		struct bytes prepared = scan_string(&message.body);

		if (message.type == 'P' && prepared.size == name.size &&
		    !memcmp(prepared.data, name.data, name.size))
			return true;
	}
	return false;
}

static void add_statement(struct buffer *out, struct postgresql_message message,
			  const struct exchange *exchange, struct statements *statements)
{
	const u8 *start = exchange->request.data;
	struct bytes name;

	if (message.type == 'P')
		scan_string(&message.body);
	if (message.type == 'P' || message.type == 'Q')
		add_sql(out, &message.body);
	else if (message.type == 'B' && scan_bind(message.body, &name) &&
		 !is_prepared_in(cursor_over(start, message.body.at - start), name))
		buffer_add_text(out, statements_get(statements, exchange->connection, name));
}

/* A driver may send `BEGIN` and a query together, or one statement for many rows. */
static void add_statements(struct buffer *out, const struct exchange *exchange,
			   struct statements *statements)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	SCOPED(buffer_deinit) struct buffer statement = {};
	size_t last = 0;

	for (struct postgresql_message message; next_message(&request, &message);) {
		statement.size = 0;
		add_statement(&statement, message, exchange, statements);
		if (!statement.size || !strcmp(buffer_text(out) + last, buffer_text(&statement)))
			continue;
		if (out->size)
			buffer_add_text(out, "; ");
		last = out->size;
		buffer_add(out, statement.data, statement.size);
	}
}

static bool postgresql_label(const struct exchange *exchange, struct statements *statements,
			     struct label_draft *draft)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	const char *startup = startup_label(exchange);
	struct postgresql_message first;

	if (startup) {
		buffer_add_text(&draft->text, startup);
		return true;
	}
	if (!is_framed(exchange) || !next_message(&request, &first))
		return false;
	add_statements(&draft->text, exchange, statements);
	/* One header alone is too little to go by. */
	if (!draft->text.size && !first.is_cut)
		buffer_add_text(&draft->text, fixed_labels[first.type]);
	return draft->text.size;
}

static void postgresql_learn(const struct exchange *exchange, struct statements *statements)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	SCOPED(buffer_deinit) struct buffer label = {};
	struct postgresql_message message = {};

	while (next_message(&request, &message)) {
		struct bytes name = scan_string(&message.body);

		if (message.type != 'P' || message.body.overrun)
			continue;
		label.size = 0;
		if (!add_sql(&label, &message.body))
			buffer_add_text(&label, UNREADABLE_QUERY);
		label_shorten(&label);
		statements_put(statements, exchange->connection, name, buffer_text(&label));
	}
	/* The part that was not seen may have replaced the unnamed statement. */
	if (exchange->is_cut && !(message.type == 'P' && message.is_cut))
		statements_put(statements, exchange->connection, (struct bytes){(const u8 *)""},
			       UNSEEN_STATEMENT);
}

/* An answer to a simple query that begins with rows or a notice ends with ReadyForQuery. */
static bool postgresql_is_unfinished(const struct exchange *exchange)
{
	struct exchange without_status = *exchange;

	if (!exchange->request.size || exchange->request.data[0] != 'Q' || !is_framed(exchange) ||
	    !exchange->reply.size || !byte_is_in(exchange->reply.data[0], "TN") ||
	    !exchange->reply_end.size)
		return false;
	without_status.reply_end.size--;
	return reply_lacks_end(&without_status, "Z\0\0\0\5", 5);
}

const struct protocol_parser postgresql_parser = {"postgresql", postgresql_label, postgresql_learn,
						  postgresql_is_unfinished};
