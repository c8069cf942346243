/* HTTP/1: the method and the path, with `{id}` for each segment that identifies one thing. */
#include "protocols/parser.h"

#define LOWER_HEX "0123456789abcdef"
#define HEX LOWER_HEX "ABCDEF"

static const char methods[] = "GET HEAD POST PUT DELETE CONNECT OPTIONS TRACE PATCH QUERY PURGE "
			      "PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH";

static bool is_uuid(struct bytes word)
{
	static const size_t lengths[] = {8, 4, 4, 4, 12};
	struct cursor cursor = cursor_over_bytes(word);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		if (i && !scan_text(&cursor, "-"))
			return false;

		struct bytes group = scan_until(&cursor, "-");

		if (group.size != lengths[i] || !word_is_made_of(group, HEX))
			return false;
	}
	return !cursor.left;
}

static bool is_identifier(struct bytes segment)
{
	return word_is_number(segment) || is_uuid(segment) ||
	       (segment.size >= 12 && word_is_made_of(segment, HEX));
}

static void add_segment(struct buffer *out, struct bytes segment)
{
	if (is_identifier(segment)) {
		buffer_add_text(out, "{id}");
		return;
	}
	for (size_t i = 0; i < segment.size; i++) {
		u8 byte = segment.data[i];

		if (byte > ' ' && byte < 0x7f)
			buffer_add_char(out, byte);
		else
			buffer_printf(out, "%%%02X", byte);
	}
}

static void add_path(struct buffer *out, struct cursor path, bool is_cut)
{
	while (scan_text(&path, "/")) {
		struct bytes segment = scan_until(&path, "/;");

		buffer_add_char(out, '/');
		if (is_cut && !path.left) {
			buffer_add_text(out, "...");
			return;
		}
		add_segment(out, segment);
		/* A parameter, such as `;jsessionid=`, is data. */
		scan_until(&path, "/");
	}
}

/* Takes `user:password@host:port`. Returns false if the password may go on past a slash. */
static bool skip_authority(struct cursor *target)
{
	struct bytes authority = scan_until(target, "/");
	const u8 *colon = authority.size ? memchr(authority.data, ':', authority.size) : NULL;

	return !colon || !target->left || !memchr(target->at, '@', target->left);
}

static void add_target(struct buffer *out, struct cursor line, bool is_cut)
{
	struct cursor target = cursor_over_bytes(scan_until(&line, " ?#"));
	struct cursor absolute = target;

	is_cut &= !line.left;
	scan_until(&absolute, ":/");
	if (scan_text(&absolute, "://")) {
		if (is_cut || !skip_authority(&absolute))
			return;
		target = absolute.left ? absolute : cursor_over("/", 1);
	}
	if (target.left == 1 && target.at[0] == '*') {
		buffer_add_text(out, " *");
	} else if (target.left && target.at[0] == '/') {
		buffer_add_char(out, ' ');
		add_path(out, target, is_cut);
	}
}

/* Takes SIZE bytes written in lower-case hex. */
static bool scan_hex(struct cursor *cursor, u8 *to, size_t size)
{
	const u8 *digits = cursor_take(cursor, 2 * size);

	if (!digits || !word_is_made_of((struct bytes){digits, 2 * size}, LOWER_HEX))
		return false;
	for (size_t i = 0; i < 2 * size; i++)
		to[i / 2] = to[i / 2] << 4 | (digits[i] - (digits[i] > '9' ? 'a' - 10 : '0'));
	return true;
}

static bool parse_traceparent(struct cursor value, struct trace_context *trace)
{
	static const u8 zeroes[sizeof(trace->trace_id)];
	u8 version = 0;

	while (scan_text(&value, " ") || scan_text(&value, "\t"))
		;
	while (value.left && byte_is_in(value.at[value.left - 1], " \t"))
		value.left--;
	if (!scan_hex(&value, &version, 1) || !scan_text(&value, "-") ||
	    !scan_hex(&value, trace->trace_id, sizeof(trace->trace_id)) ||
	    !scan_text(&value, "-") ||
	    !scan_hex(&value, trace->parent_span_id, sizeof(trace->parent_span_id)) ||
	    !scan_text(&value, "-") || !scan_hex(&value, &trace->flags, 1))
		return false;
	/* Later versions may add fields. */
	if (version == 0xff || (value.left && (!version || value.at[0] != '-')))
		return false;
	return memcmp(trace->trace_id, zeroes, sizeof(trace->trace_id)) != 0 &&
	       memcmp(trace->parent_span_id, zeroes, sizeof(trace->parent_span_id)) != 0;
}

static void find_trace(struct cursor headers, struct label_draft *draft)
{
	struct cursor line;
	int found = 0;

	while (scan_line(&headers, &line) && line.left)
		if (word_is_in(scan_until(&line, ":"), "traceparent") && scan_text(&line, ":"))
			draft->has_trace = !found++ && parse_traceparent(line, &draft->trace);
}

static bool ends_with_version(struct cursor line)
{
	size_t length = strlen(" HTTP/1.1");

	if (line.left < length)
		return false;
	cursor_take(&line, line.left - length);
	return scan_text(&line, " HTTP/1.0") || scan_text(&line, " HTTP/1.1");
}

static bool http_label(const struct exchange *exchange, struct statements *statements,
		       struct label_draft *draft)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	struct cursor reply = cursor_over_bytes(exchange->reply);
	struct cursor line;

	scan_text(&request, "\r\n");

	bool is_whole = scan_line(&request, &line);
	struct bytes typed = scan_word(&line);
	struct bytes method = word_find(typed, methods);

	if (!method.size || memcmp(method.data, typed.data, method.size) != 0)
		return false;
	/* Without the version, `GET /a` is also a Redis command, whose key must stay out. */
	if (!ends_with_version(line)) {
		bool is_long = exchange->is_cut && line.left > REQUEST_PREFIX_MAX / 2;

		if (is_whole || !line.left || !byte_is_in(line.at[0], "/h") ||
		    !(reply.left ? scan_text(&reply, "HTTP") : is_long))
			return false;
	}
	buffer_add(&draft->text, method.data, method.size);
	add_target(&draft->text, line, !is_whole);
	find_trace(request, draft);
	return true;
}

static bool may_have_body(struct cursor request, struct cursor status_line)
{
	scan_word(&status_line);
	return !scan_text(&request, "HEAD ") && !scan_text(&request, "CONNECT ") &&
	       !word_is_in(scan_word(&status_line), "204 304");
}

/* A length of more than 18 digits is taken for none. */
static u64 scan_length(struct cursor *value)
{
	struct bytes digits = scan_word(value);
	u64 length = 0;

	for (size_t i = 0; word_is_number(digits) && digits.size <= 18 && i < digits.size; i++)
		length = 10 * length + digits.data[i] - '0';
	return length;
}

/* Where the headers are too long to be seen whole, those that are seen still give a least size. */
static bool http_is_unfinished(const struct exchange *exchange)
{
	struct cursor reply = cursor_over_bytes(exchange->reply), line;
	bool is_chunked = false;
	u64 length = 0;

	if (!scan_text(&reply, "HTTP/1.") || !scan_line(&reply, &line) ||
	    !may_have_body(cursor_over_bytes(exchange->request), line))
		return false;
	while (scan_line(&reply, &line) && line.left) {
		struct bytes name = scan_until(&line, ":");

		while (scan_text(&line, ":") || scan_text(&line, " "))
			;
		if (word_is_in(name, "Content-Length"))
			length = scan_length(&line);
		else if (word_is_in(name, "Transfer-Encoding"))
			is_chunked = word_is_in(scan_word(&line), "chunked");
	}

	u64 headers = exchange->reply.size - reply.left;

	if (!is_chunked)
		return exchange->reply_size < headers + length;
	return exchange->reply_size == headers || reply_lacks_end(exchange, "\r\n\r\n", 4);
}

const struct protocol_parser http_parser = {"http", http_label,
					    .is_unfinished = http_is_unfinished};
