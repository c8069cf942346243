/* MySQL's and MariaDB's protocol: the statement that a command prepares or runs. */
#include "protocols/parser.h"
#include "protocols/sql.h"

enum mysql_command {
	COM_QUERY = 0x03,
	COM_STMT_PREPARE = 0x16,
	COM_STMT_EXECUTE = 0x17,
	COM_STMT_SEND_LONG_DATA = 0x18,
	COM_STMT_CLOSE = 0x19,
	COM_STMT_FETCH = 0x1c,
	COM_STMT_BULK_EXECUTE = 0xfa,
};

#define CLIENT_PROTOCOL_41 0x200
#define STATEMENT_ID_SIZE 4

struct mysql_packet {
	u8 sequence;
	struct cursor body;
	bool is_cut;
};

static const char *const fixed_labels[] = {
	[0x01] = "(quit)",
	[0x02] = "(use database)",
	[COM_QUERY] = UNREADABLE_QUERY,
	[0x04] = "(list fields)",
	[0x09] = "(statistics)",
	[0x0e] = "(ping)",
	[0x11] = "(authentication)",
	[COM_STMT_PREPARE] = UNREADABLE_QUERY,
	[COM_STMT_CLOSE] = "(close statement)",
	[0x1a] = "(reset statement)",
	[0x1b] = "(set option)",
	[0x1f] = "(reset connection)",
};

static bool next_packet(struct cursor *request, struct mysql_packet *packet)
{
	u32 length = scan_little_endian(request, 3);

	packet->sequence = cursor_read(request, u8);
	packet->is_cut = length > request->left;
	packet->body = cursor_split(request, MIN(length, request->left));
	return packet->body.left;
}

/* The first packet, or the one after those that get no reply and so share its request. */
static bool find_packet(const struct exchange *exchange, struct mysql_packet *packet)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	struct mysql_packet next;

	do {
		if (!next_packet(&request, packet))
			return false;
	} while (request.left && !packet->sequence &&
		 (packet->body.at[0] == COM_STMT_CLOSE ||
		  packet->body.at[0] == COM_STMT_SEND_LONG_DATA));

	if (packet->is_cut || request.left <= 4)
		return exchange->is_cut || (!packet->is_cut && !request.left);
	return next_packet(&request, &next) && !next.sequence && (exchange->is_cut || !next.is_cut);
}

/* The answer to the server's greeting: flags, a size, a character set and 19 zeroes. */
static bool is_login(struct mysql_packet packet)
{
	static const u8 zeroes[19];
	u32 capabilities = scan_little_endian(&packet.body, 4);

	cursor_take(&packet.body, 5);

	const u8 *filler = cursor_take(&packet.body, sizeof(zeroes));

	return filler && packet.sequence == 1 && (capabilities & CLIENT_PROTOCOL_41) &&
	       !memcmp(filler, zeroes, sizeof(zeroes));
}

static bool add_sql(struct buffer *out, struct mysql_packet packet)
{
	struct cursor *body = &packet.body;

	/* From MySQL 8.0.23 a query can start with a count of attributes, and then a 1. */
	if (body->left >= 2 && body->at[0] == 0 && body->at[1] == 1)
		cursor_take(body, 2);
	return sql_normalise(out, SQL_MYSQL, (struct bytes){body->at, body->left}, packet.is_cut);
}

static bool add_prepared(struct buffer *out, u8 command, struct mysql_packet packet, u64 connection,
			 struct statements *statements)
{
	struct bytes id = {cursor_take(&packet.body, STATEMENT_ID_SIZE), STATEMENT_ID_SIZE};

	if (command == COM_STMT_EXECUTE) {
		cursor_take(&packet.body, 1);
		/* The number of iterations. */
		if (scan_little_endian(&packet.body, 4) != 1)
			return false;
	} else if (command == COM_STMT_BULK_EXECUTE) {
		/* Only two flags are defined. */
		if (scan_little_endian(&packet.body, 2) & ~0xc0)
			return false;
	} else if (packet.is_cut) {
		return false;
	}
	if (packet.body.overrun)
		return false;
	buffer_add_text(out, statements_get(statements, connection, id));
	return true;
}

static bool mysql_label(const struct exchange *exchange, struct statements *statements,
			struct label_draft *draft)
{
	struct mysql_packet packet;

	if (!find_packet(exchange, &packet))
		return false;
	if (packet.sequence) {
		buffer_add_text(&draft->text, "(authentication)");
		return is_login(packet);
	}

	u8 command = cursor_read(&packet.body, u8);

	if (command == COM_STMT_EXECUTE || command == COM_STMT_BULK_EXECUTE ||
	    command == COM_STMT_FETCH)
		return add_prepared(&draft->text, command, packet, exchange->connection,
				    statements);
	if ((command == COM_QUERY || command == COM_STMT_PREPARE) && add_sql(&draft->text, packet))
		return true;
	if (exchange->is_cut || command >= ARRAY_SIZE(fixed_labels) || !fixed_labels[command])
		return false;
	buffer_add_text(&draft->text, fixed_labels[command]);
	return true;
}

static void mysql_learn(const struct exchange *exchange, struct statements *statements)
{
	struct cursor reply = cursor_over_bytes(exchange->reply);
	SCOPED(buffer_deinit) struct buffer label = {};
	struct mysql_packet request, answer;

	if (!find_packet(exchange, &request) || request.sequence ||
	    cursor_read(&request.body, u8) != COM_STMT_PREPARE)
		return;
	/* A status of 0 and the statement's id. */
	if (!next_packet(&reply, &answer) || cursor_read(&answer.body, u8) ||
	    answer.body.left < STATEMENT_ID_SIZE)
		return;
	if (!add_sql(&label, request))
		buffer_add_text(&label, UNREADABLE_QUERY);
	label_shorten(&label);
	statements_put(statements, exchange->connection,
		       (struct bytes){answer.body.at, STATEMENT_ID_SIZE}, buffer_text(&label));
}

const struct protocol_parser mysql_parser = {"mysql", mysql_label, mysql_learn};
