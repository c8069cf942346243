/*
 * Taking turns is all that defines a request. These are the exceptions that a few bytes give away:
 * what gets no reply, what only looks like one, and connections that stop taking turns.
 */
#pragma once

#include "bpf/request/connection.h"

/* Below these, an enum request_counter says what kind of stream the connection is. */
enum verdict {
	IS_ORDINARY = SEEN_COUNT,
	IS_NO_REQUEST,
	IS_INTERIM, /* the real reply is still to come */
};

/* Eight letters in either case. */
static __always_inline bool has_word(const u8 *bytes, const char *word)
{
	const u64 lower = 0x2020202020202020;

	return (*(const u64 *)bytes | lower) == (*(const u64 *)word | lower);
}

static __always_inline bool has_text(const u8 *bytes, const char *text)
{
	bool is_same = true;

#pragma unroll
	for (u32 i = 0; i < __builtin_strlen(text); i++)
		is_same = is_same && bytes[i] == (u8)text[i];
	return is_same;
}

enum {
	TLS_CHANGE_CIPHER = 20,
	TLS_ALERT,
	TLS_HANDSHAKE,
	TLS_DATA
};

#define TLS_HEADER 5
#define TLS_RECORDS_SEEN 6
#define TLS13_OVERHEAD 17 /* the inner type and the tag */
#define TLS12_OVERHEAD 24 /* the nonce and the tag of AES-GCM */
#define TLS_ALERT_SIZE 2
#define TLS_FINISHED_MIN 53
#define TLS_FINISHED_MAX 85
#define TLS_CLIENT_FLIGHT 3 /* a certificate, its proof, and Finished */
#define HTTP2_PREFACE_SIZE 24
#define HTTP2_HEADER 9
#define HTTP2_SETTING 6
#define HTTP2_SETTINGS_MAX 56
#define HTTP2_WINDOW_UPDATE 13
#define HTTP2_TURNS 4 /* within which both ends have acknowledged the other's settings */

static inline bool is_tls_record(const u8 *bytes)
{
	return bytes[0] >= TLS_CHANGE_CIPHER && bytes[0] <= TLS_DATA && bytes[1] == 3 &&
	       bytes[2] <= 3;
}

static inline bool tls_holds(u64 record_size, u32 plain_size)
{
	return record_size == plain_size + TLS13_OVERHEAD ||
	       record_size == plain_size + TLS12_OVERHEAD;
}

/* A record that holds a frame's header and no more, as when settings are acknowledged. */
static inline bool is_http2_acknowledgement(const u8 *header)
{
	return header[0] == TLS_DATA && is_tls_record(header) &&
	       tls_holds(header[3] << 8 | header[4], HTTP2_HEADER);
}

/* A server that speaks first has session tickets to give, or else these few bytes. */
static inline bool is_http2_settings(const u8 *header)
{
	u32 size = header[3] << 8 | header[4];

	return header[0] == TLS_DATA && size >= HTTP2_HEADER + TLS13_OVERHEAD &&
	       size <= HTTP2_SETTINGS_MAX + TLS13_OVERHEAD && !tls_holds(size, TLS_ALERT_SIZE);
}

/* The preface, some settings and perhaps a wider window. A short request can have such a size. */
static inline bool fits_http2_opening(u32 record_size)
{
	u32 rest = record_size - TLS13_OVERHEAD - HTTP2_PREFACE_SIZE - HTTP2_HEADER;

	/* TLS 1.2 adds 7 bytes, and so one to the remainder. */
	return rest <= HTTP2_SETTINGS_MAX + HTTP2_WINDOW_UPDATE &&
	       rest % HTTP2_SETTING <= HTTP2_WINDOW_UPDATE % HTTP2_SETTING + 1;
}

/* Whether nothing has come back, or no more than OpenSSL's pair of session tickets. */
static inline bool lacks_real_reply(const struct request_facts *facts)
{
	u32 first = TLS_HEADER + (facts->reply[3] << 8 | facts->reply[4]);

	return !facts->reply_size || facts->reply_size == 2 * first;
}

/* Whether a ClientHello may list "h2" among its protocols. */
__noinline int offers_http2(const struct request_facts *hello)
{
	if (!hello || hello->size > hello->copied)
		return true;

	u32 last = 0;

	for (u32 at = 0; at < REQUEST_PREFIX_MAX && at < hello->copied; at++) {
		last = last << 8 | hello->prefix[at];
		if ((last & 0xffffff) == (2 << 16 | 'h' << 8 | '2'))
			return true;
	}
	return false;
}

/* What one record from the client is. */
__noinline int judge_tls_record(const struct request_facts *facts, u64 at, struct framing *framing)
{
	if (!facts || !framing || at > REQUEST_PREFIX_MAX - 8)
		return IS_NO_REQUEST;

	const u8 *record = facts->prefix + at;
	u32 size = record[3] << 8 | record[4];

	if (record[0] == TLS_HANDSHAKE) {
		bool is_hello = record[5] == 1 && !record[6] && size > TLS_FINISHED_MAX;

		framing->handshake_records = is_hello ? TLS_CLIENT_FLIGHT : 0;
		if (is_hello)
			framing->may_be_http2 = offers_http2(facts) ? HTTP2_TURNS : 0;
	}
	if (record[0] != TLS_DATA || size == TLS_ALERT_SIZE + TLS13_OVERHEAD)
		return IS_NO_REQUEST;
	if (framing->handshake_records) {
		framing->handshake_records--;
		if (size >= TLS_FINISHED_MIN && size <= TLS_FINISHED_MAX)
			framing->handshake_records = 0;
		return IS_NO_REQUEST;
	}
	if (framing->may_be_http2 &&
	    (tls_holds(size, HTTP2_PREFACE_SIZE) || tls_holds(size, HTTP2_HEADER)))
		return SEEN_HTTP2;
	framing->may_have_opened_http2 =
		framing->may_be_http2 == HTTP2_TURNS && fits_http2_opening(size);
	return IS_ORDINARY;
}

/* Bytes that end within a record are judged later, unless they have been ANSWERED. */
__noinline int judge_tls(const struct request_facts *facts, struct framing *framing,
			 bool is_answered)
{
	if (!facts || !framing)
		return IS_ORDINARY;

	struct framing after = *framing;
	int verdict = IS_NO_REQUEST;
	u64 at = 0;

	for (int i = 0; i < TLS_RECORDS_SEEN && at + TLS_HEADER <= facts->copied; i++) {
		int record = judge_tls_record(facts, at, &after);

		if (record < IS_ORDINARY)
			return record;
		if (record == IS_ORDINARY)
			verdict = IS_ORDINARY;
		barrier_var(at);
		if (at > REQUEST_PREFIX_MAX - TLS_HEADER)
			break;
		at += TLS_HEADER + (facts->prefix[at + 3] << 8 | facts->prefix[at + 4]);
	}
	framing->may_have_opened_http2 = after.may_have_opened_http2;
	if (!is_answered && (verdict == IS_ORDINARY || at != facts->size))
		return IS_ORDINARY;
	*framing = after;
	return verdict;
}

#define REDIS_COUNT_DIGITS 3

/* A command whose count of words has this many DIGITS. */
static __always_inline int judge_redis(const u8 *bytes, u32 size, u32 digits)
{
	const u8 *name = bytes + sizeof("*\r\n$9\r\n") - 1 + digits;

	if (size < name - bytes + sizeof(u64))
		return IS_ORDINARY;
	if (has_word(name, "subscrib") || has_word(name, "monitor\r") ||
	    has_word(name, "\npsubscr") || has_word(name, "\nssubscr"))
		return SEEN_SUBSCRIPTION;
	return has_word(name, "replconf") ? SEEN_REPLICATION : IS_ORDINARY;
}

enum {
	MYSQL_QUIT = 1,
	MYSQL_DUMP = 0x12,
	MYSQL_CLOSE_STATEMENT = 0x19
};

/* The command, if the request is one short packet of MySQL's. */
static inline int mysql_command(const struct request_facts *facts)
{
	return facts->size > 4 && *(const u32 *)facts->prefix == facts->size - 4 ? facts->prefix[4]
										 : -1;
}

/* Connections that are older than the run show what they are by any frame. */
static inline bool is_http2_headers(const u8 *bytes, u64 size)
{
	u32 length = bytes[1] << 8 | bytes[2];

	return !bytes[0] && length && HTTP2_HEADER + length <= size && bytes[3] == 1 &&
	       (bytes[4] & ~0x29) == 4 && bytes[8] & 1;
}

static inline bool is_websocket_frame(const u8 *bytes, u64 size)
{
	u32 length = bytes[1] & 0x7f;

	if (((bytes[0] & ~0x40) != 0x81 && (bytes[0] & ~0x40) != 0x82) || !(bytes[1] & 0x80))
		return false;
	return size == (length == 126 ? 8U + (bytes[2] << 8 | bytes[3]) : 6 + length);
}

/* What has been read so far. */
__noinline int judge_request(const struct request_facts *facts, struct framing *framing)
{
	if (!facts || !framing || facts->copied < TLS_HEADER)
		return IS_ORDINARY;

	const u8 *bytes = facts->prefix;
	int command = mysql_command(facts);

	if (is_tls_record(bytes)) {
		if (!framing->is_tls && bytes[0] == TLS_DATA)
			count(SEEN_OLD_TLS);
		framing->is_tls = true;
		return judge_tls(facts, framing, false);
	}
	if (framing->is_tls)
		return IS_ORDINARY;
	for (u32 digits = 1; bytes[0] == '*' && digits <= REDIS_COUNT_DIGITS; digits++)
		if (bytes[1 + digits] == '\r')
			return judge_redis(bytes, facts->copied, digits);
	if ((command == MYSQL_QUIT && facts->size == 5) ||
	    (command == MYSQL_CLOSE_STATEMENT && facts->size == 9) ||
	    (facts->size == 5 && *(const u32 *)bytes == 'X') ||
	    (facts->size == 6 && has_text(bytes, "quit\r\n")))
		return IS_NO_REQUEST;
	/* PostgreSQL's standby reports its position. */
	if (facts->size == 39 && *(const u32 *)bytes == 'd' && has_text(bytes + 4, "&r"))
		return SEEN_REPLICATION;
	/* MySQL's replica gives a position, and flags of which few are in use. */
	if (command == MYSQL_DUMP && facts->size >= 15 && bytes[9] < 4 && !bytes[10])
		return SEEN_REPLICATION;
	if (framing->has_spoken)
		return IS_ORDINARY;
	if (has_text(bytes, "PRI * ") || is_http2_headers(bytes, facts->copied))
		return SEEN_HTTP2;
	return is_websocket_frame(bytes, facts->size) ? SEEN_WEBSOCKET : IS_ORDINARY;
}

/* The first bytes that were written after a request. */
__noinline int judge_reply(const struct request_facts *facts, struct framing *framing)
{
	if (!facts || !framing)
		return IS_ORDINARY;

	const u8 *bytes = facts->reply;

	framing->has_spoken = true;
	if (framing->is_tls && is_tls_record(facts->prefix)) {
		int verdict = judge_tls(facts, framing, true);

		if (verdict != IS_ORDINARY || !framing->may_be_http2)
			return verdict;
		framing->may_be_http2--;
		return is_http2_acknowledgement(bytes) ? SEEN_HTTP2 : IS_ORDINARY;
	}
	if (facts->reply_copied >= 12 && has_text(bytes, "HTTP/1.1 10"))
		return bytes[11] == '1' ? SEEN_WEBSOCKET : IS_INTERIM;
	/* PostgreSQL's CopyBothResponse. */
	if (facts->reply_copied >= 5 && facts->prefix[0] == 'Q' && *(const u32 *)bytes == 'W')
		return SEEN_REPLICATION;
	return IS_ORDINARY;
}
