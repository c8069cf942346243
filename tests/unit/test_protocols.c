/* Requests' labels: what each protocol's look like, and what must stay out of them. */
#include "unit.h"

#include "protocols/protocols.h"
#include "protocols/sql.h"
#include "protocols/statements.h"

#define BYTES(literal) ((struct bytes){(const u8 *)(literal), sizeof(literal) - 1})

static struct bytes bytes_of(const struct buffer *buffer)
{
	return (struct bytes){(const u8 *)buffer->data, buffer->size};
}

static void assert_exchange(struct labeller *labeller, struct exchange exchange,
			    const char *protocol, const char *text)
{
	AUTO(labeller_free) struct labeller *fresh = labeller_new();
	struct request_label label;

	labeller_label(labeller ?: fresh, &exchange, &label);
	assert_string_equal(label.text, text);
	assert_string_equal(protocol_name(label.protocol), protocol);
}

#define assert_label(bytes, protocol, text) \
	assert_exchange(NULL, (struct exchange){.request = BYTES(bytes)}, protocol, text)
#define assert_answered(bytes, answer, protocol, text)                                            \
	assert_exchange(NULL, (struct exchange){.request = BYTES(bytes), .reply = BYTES(answer)}, \
			protocol, text)
#define assert_path(target, text) assert_label("GET " target " HTTP/1.1\r\n\r\n", "http", text)

TEST(http_is_labelled_by_method_and_path)
{
	assert_path("/", "GET /");
	assert_path("/users/42/posts/?token=secret", "GET /users/{id}/posts/");
	assert_path("/v2/123e4567-e89b-12d3-a456-426614174000", "GET /v2/{id}");
	assert_path("/cafe/0123456789abcdefABCD#secret", "GET /cafe/{id}");
	assert_path("/cart;jsessionid=secret/items", "GET /cart/items");
	assert_path("http://user:secret@host:80/a?b", "GET /a");
	assert_path("http://user:sec/ret@host/a", "GET");
	assert_path("https://host?secret", "GET /");
	assert_path("/\033[2J\0\xff<b>", "GET /%1B[2J%00%FF<b>");
	assert_label("CONNECT user:secret@host:443 HTTP/1.1\r\n\r\n", "http", "CONNECT");
	assert_label("OPTIONS * HTTP/1.0\n\n", "http", "OPTIONS *");
	assert_label("PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\nPUT /a HTTP/1.1\r\n", "http", "PUT /a");
	assert_label("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\2abPUT /a HTTP/1.1\r\n", "http", "PUT /a");
	assert_label("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "unknown", "");
	assert_label("SECRET /a HTTP/1.1\r\n\r\n", "unknown", "");
}

TEST(a_long_request_line_is_cut)
{
	SCOPED(buffer_deinit) struct buffer request = {};
	SCOPED(buffer_deinit) struct buffer expected = {};

	buffer_add_text(&request, "GET /search?q=");
	buffer_fill(&request, 'x', 2000);
	assert_exchange(NULL, (struct exchange){1, bytes_of(&request)}, "http", "GET /search");
	request.data[strlen("GET /search")] = '/';
	assert_exchange(NULL, (struct exchange){1, bytes_of(&request)}, "http", "GET /search/...");

	request.size = 200;
	buffer_add_text(&request, " HTTP/1.1\r\n");
	buffer_printf(&expected, "%.124s...", request.data);
	assert_exchange(NULL, (struct exchange){1, bytes_of(&request)}, "http", expected.data);
}

#define TRACE_ID "0af7651916cd43dd8448eb211c80319c"
#define TRACEPARENT "00-" TRACE_ID "-b7ad6b7169203331-01"

static struct request_label with_headers(const char *headers)
{
	AUTO(labeller_free) struct labeller *labeller = labeller_new();
	SCOPED(buffer_deinit) struct buffer request = {};
	struct request_label label;

	buffer_printf(&request, "GET / HTTP/1.1\r\nHost: a\r\n%s", headers);
	labeller_label(labeller, &(struct exchange){1, bytes_of(&request)}, &label);
	return label;
}

TEST(only_a_valid_traceparent_is_taken)
{
	static const char *const invalid[] = {
		"traceparent: " TRACEPARENT,
		"traceparent: " TRACEPARENT "-00\r\n",
		"traceparent: ff-" TRACE_ID "-b7ad6b7169203331-01\r\n",
		"traceparent: 00-" TRACE_ID "-0000000000000000-01\r\n",
		"traceparent: 00-" TRACE_ID "-B7AD6B7169203331-01\r\n",
		"traceparent: " TRACEPARENT "\r\ntraceparent: " TRACEPARENT "\r\n",
		"x-traceparent: " TRACEPARENT "\r\n",
		"\r\ntraceparent: " TRACEPARENT "\r\n",
	};
	struct request_label label = with_headers("TraceParent:\t" TRACEPARENT " \r\n\r\n");

	assert_true(label.has_trace);
	assert_memory_equal(label.trace.trace_id,
			    "\x0a\xf7\x65\x19\x16\xcd\x43\xdd\x84\x48\xeb\x21\x1c\x80\x31\x9c", 16);
	assert_memory_equal(label.trace.parent_span_id, "\xb7\xad\x6b\x71\x69\x20\x33\x31", 8);
	assert_int_equal(label.trace.flags, 1);
	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		assert_false(with_headers(invalid[i]).has_trace);
}

TEST(redis_and_memcached_are_labelled_by_command)
{
	assert_label("*2\r\n$4\r\nauth\r\n$6\r\nsecret\r\n", "redis", "AUTH");
	assert_label("*2\r\n$8\r\njson.get\r\n$1\r\nk\r\n", "redis", "JSON.GET");
	assert_label("*1\r\n$6\r\nsecret\r\n", "redis", "");
	assert_label("PING\r\nPING\r\n", "redis", "PING");
	assert_label("GET /secret\r\n", "redis", "GET");
	assert_label("set key secret\r\n", "redis", "SET");
	assert_answered("get key\r\n", "$-1\r\n", "redis", "GET");
	assert_answered("get key\r\n", "END\r\n", "memcached", "get");
	assert_label("get a b c\r\n", "memcached", "get");
	assert_label("set key 0 -1 6 noreply\r\nsecret\r\n", "memcached", "set");
	assert_label("ms key 6 T60\r\nsecret\r\n", "memcached", "ms");
	assert_label("\x80\x0c\0\3\0\0\0\0\0\0\0\3opaqcas.cas.key", "memcached", "getk");
	assert_label("\x80\x0c\0\3\0\0\0\0\0\0\0\4opaqcas.cas.key", "unknown", "");
}

TEST(other_bytes_get_no_label)
{
	assert_label("", "unknown", "");
	assert_label("secret\r\n", "unknown", "");
	assert_label("set in stone\nare these words\n", "unknown", "");
	assert_label("get well\nsoon\n", "unknown", "");
	assert_answered("AUTH PLAIN secret\r\n", "235 OK\r\n", "unknown", "");
	assert_answered("*1\r\n$4\r\nPING\r\n", "HTTP/1.1 ", "unknown", "");
	assert_label("\x17\3\3\0\x20secret", "tls", "");
	assert_label("\x16\3\1\2\0", "tls", "");
}

TEST(the_middle_of_an_upload_gets_no_label)
{
	AUTO(labeller_free) struct labeller *labeller = labeller_new();
	u64 seed = 1;

	for (int round = 0; round < 50000; round++) {
		u64 noise[REQUEST_PREFIX_MAX / sizeof(u64)];
		struct exchange exchange = {1, {(const u8 *)noise, sizeof(noise)}, true};
		struct request_label label;

		for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
			noise[i] = next_random(&seed);
		labeller_label(labeller, &exchange, &label);
		assert_string_equal(label.text, "");
	}
}

static const struct {
	enum sql_dialect dialect;
	const char *text;
	const char *label;
} statements[] = {
	{SQL_POSTGRESQL, " select  a1,\n\t\"B c\" from t where x=-1.5e+3 and y = $2 ; ",
	 "select a1, \"B c\" from t where x=? and y = $2"},
	{SQL_POSTGRESQL, "SELECT 'a''secret', E'b\\'secret', x'ff', U&'secret', .5, a-1, true",
	 "SELECT ?, ?, ?, ?, ?, a-?, ?"},
	{SQL_POSTGRESQL, "SELECT $$secret'$$, $a$ $$ secret $b$ $a$, a$b$c", "SELECT ?, ?, a$b$c"},
	{SQL_POSTGRESQL, "/* a /* b */ secret */ (SELECT/**/a) -- secret\n, b", "(SELECT a) , b"},
	{SQL_POSTGRESQL, "SELECT 'C:\\', 'secret' FROM t", "SELECT ?, ? FROM t"},
	{SQL_POSTGRESQL, "SELECT 'it\\'s secret' FROM t", "SELECT ?..."},
	{SQL_POSTGRESQL, "SELECT 'it's secret' FROM t", "SELECT ?..."},
	{SQL_POSTGRESQL, "ALTER ROLE a PASSWORD \"secret\"", "ALTER ROLE a PASSWORD ?"},
	{SQL_POSTGRESQL, "SET app.key TO secret", "SET app.key TO ?"},
	{SQL_POSTGRESQL, "SELECT \"\033\xff\", é", "SELECT \"\\x1b\\xff\", é"},
	{SQL_MYSQL, "SELECT \"secret\", 'it\\'s secret', `a'b`, 0xABCD, _utf8'secret' # secret",
	 "SELECT ?, ?, `a'b`, ?, ?"},
	{SQL_MYSQL, "SELECT 'a\\', 'secret # b' FROM t", "SELECT ?..."},
	{SQL_MYSQL, "SELECT a /*!50000 , '*/ secret' */ FROM t -- secret", "SELECT a FROM t"},
	{SQL_MYSQL, "SELECT a --secret", "SELECT a..."},
	{SQL_MYSQL, "secret", ""},
};

TEST(sql_loses_its_literals_wherever_it_is_cut)
{
	SCOPED(buffer_deinit) struct buffer label = {};

	for (size_t i = 0; i < ARRAY_SIZE(statements); i++) {
		struct bytes text = {(const u8 *)statements[i].text, strlen(statements[i].text)};

		label.size = 0;
		sql_normalise(&label, statements[i].dialect, text, false);
		assert_string_equal(buffer_text(&label), statements[i].label);
		/* Cut short, a statement with a stray quote looks like a sound one. */
		for (; text.size && !strstr(statements[i].text, "it's"); text.size--) {
			label.size = 0;
			sql_normalise(&label, statements[i].dialect, text, true);
			assert_null(strstr(buffer_text(&label), "sec"));
		}
	}
}

static void add_message(struct buffer *batch, char type, struct bytes body)
{
	buffer_add_char(batch, type);
	buffer_add_value(batch, u32, htobe32(body.size + 4));
	buffer_add(batch, body.data, body.size);
}

TEST(postgresql_is_labelled_by_statement)
{
	assert_label("Q\0\0\0\x0eSELECT 1;\0", "postgresql", "SELECT ?");
	assert_label("Q\0\0\0\x0bsecret\0", "postgresql", "(query)");
	assert_label("Q\0\0\0\x0fSELECT 1;\0", "unknown", "");
	assert_label("\0\0\0\x15\0\3\0\0user\0secret\0\0", "postgresql", "(startup)");
	assert_label("\0\0\0\x08\x04\xd2\x16\x2f", "postgresql", "(encryption request)");
	assert_label("p\0\0\0\x0dSELECT a\0", "postgresql", "(authentication)");
	assert_exchange(NULL, (struct exchange){1, BYTES("Q\0\1\0\0SELECT 'secr"), true},
			"postgresql", "SELECT ?...");
}

TEST(postgresql_statements_are_remembered_by_connection_and_name)
{
	AUTO(labeller_free) struct labeller *labeller = labeller_new();
	SCOPED(buffer_deinit) struct buffer first = {};
	SCOPED(buffer_deinit) struct buffer again = {};

	add_message(&first, 'P', BYTES("\0BEGIN\0\0\0"));
	add_message(&first, 'B', BYTES("\0\0\0\0\0\0\0\0"));
	add_message(&first, 'P', BYTES("s1\0SELECT $1, 2\0\0\0"));
	for (int row = 0; row < 2; row++) {
		add_message(&again, 'B', BYTES("\0s1\0\0\0\0\1\0\0\0\6secret\0\0"));
		add_message(&again, 'E', BYTES("\0\0\0\0\0"));
	}
	add_message(&again, 'S', BYTES(""));
	buffer_add(&first, again.data, again.size);

	assert_exchange(labeller, (struct exchange){1, bytes_of(&first)}, "postgresql",
			"BEGIN; SELECT $1, ?");
	labeller_learn(labeller, &(struct exchange){1, bytes_of(&first)});
	assert_exchange(labeller, (struct exchange){1, bytes_of(&again)}, "postgresql",
			"SELECT $1, ?");
	assert_exchange(labeller, (struct exchange){2, bytes_of(&again)}, "postgresql",
			"(prepared statement)");
}

TEST(mysql_is_labelled_by_statement)
{
	AUTO(labeller_free) struct labeller *labeller = labeller_new();
	struct exchange prepare = {1, BYTES("\5\0\0\0\x19\6\0\0\0\x0c\0\0\0\x16SELECT ?, 2"),
				   .reply = BYTES("\x0c\0\0\1\0\7\0\0\0")};
	struct exchange execute = {1, BYTES("\x10\0\0\0\x17\7\0\0\0\0\1\0\0\0secret")};

	assert_label("\x09\0\0\0\3SELECT 1", "mysql", "SELECT ?");
	assert_label("\x0b\0\0\0\3\0\1SELECT 1", "mysql", "SELECT ?");
	assert_label("\1\0\0\0\x0e", "mysql", "(ping)");
	assert_label("\x22\0\0\1\0\2\0\0\0\0\0\1\x21\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0secret",
		     "mysql", "(authentication)");
	assert_label("\x09\0\0\3\3SELECT a", "unknown", "");

	assert_exchange(labeller, execute, "mysql", "(prepared statement)");
	assert_exchange(labeller, prepare, "mysql", "SELECT ?, ?");
	labeller_learn(labeller, &prepare);
	assert_exchange(labeller, execute, "mysql", "SELECT ?, ?");
}

static bool is_unfinished(struct bytes request, struct bytes reply)
{
	struct bytes end = {reply.data + reply.size - 8, 8};

	return exchange_is_unfinished(
		&(struct exchange){0, request, false, reply, reply.size, end});
}

TEST(a_reply_may_show_that_more_is_to_come)
{
#define SIZED "HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	struct bytes get = BYTES("GET / HTTP/1.1\r\n\r\n"), query = BYTES("Q\0\0\0\6a\0");

	assert_true(is_unfinished(get, BYTES(SIZED "abc")));
	assert_false(is_unfinished(get, BYTES(SIZED "abcd")));
	assert_false(is_unfinished(BYTES("HEAD / HTTP/1.1\r\n\r\n"), BYTES(SIZED)));
	assert_false(is_unfinished(get, BYTES("HTTP/1.1 304 Same\r\nContent-Length: 4\r\n\r\n")));
	assert_false(is_unfinished(get, BYTES("HTTP/1.1 200 OK\r\n\r\nuntil it closes")));
	assert_true(is_unfinished(get, BYTES(CHUNKED)));
	assert_true(is_unfinished(get, BYTES(CHUNKED "1\r\na\r\n")));
	assert_false(is_unfinished(get, BYTES(CHUNKED "1\r\na\r\n0\r\n\r\n")));
	assert_true(is_unfinished(query, BYTES("N\0\0\0\10Sa\0\0")));
	assert_false(is_unfinished(query, BYTES("N\0\0\0\10Sa\0\0Z\0\0\0\5I")));
	assert_false(is_unfinished(query, BYTES("G\0\0\0\11\0\0\1\0\0")));
}

TEST(statements_in_use_outlive_the_rest)
{
	SCOPED(statements_deinit) struct statements known = {};

	statements_put(&known, 0, BYTES("used"), "SELECT a");
	statements_put(&known, 0, BYTES("unused"), "SELECT b");
	for (u64 connection = 1; connection < 3 * STATEMENTS_PER_GENERATION; connection++) {
		statements_put(&known, connection, BYTES("s"), "SELECT c");
		assert_string_equal(statements_get(&known, 0, BYTES("used")), "SELECT a");
	}
	assert_string_equal(statements_get(&known, 0, BYTES("unused")), UNSEEN_STATEMENT);
}

RUN_TESTS(cmocka_unit_test(http_is_labelled_by_method_and_path),
	  cmocka_unit_test(a_long_request_line_is_cut),
	  cmocka_unit_test(only_a_valid_traceparent_is_taken),
	  cmocka_unit_test(redis_and_memcached_are_labelled_by_command),
	  cmocka_unit_test(other_bytes_get_no_label),
	  cmocka_unit_test(the_middle_of_an_upload_gets_no_label),
	  cmocka_unit_test(sql_loses_its_literals_wherever_it_is_cut),
	  cmocka_unit_test(postgresql_is_labelled_by_statement),
	  cmocka_unit_test(postgresql_statements_are_remembered_by_connection_and_name),
	  cmocka_unit_test(mysql_is_labelled_by_statement),
	  cmocka_unit_test(a_reply_may_show_that_more_is_to_come),
	  cmocka_unit_test(statements_in_use_outlive_the_rest))
