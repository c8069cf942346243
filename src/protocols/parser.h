/* What each protocol's parser provides, and the helpers for text that they share. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "protocols/protocols.h"
#include "protocols/statements.h"

/* What a parser makes of a request. It is thrown away if the request is not in that protocol. */
struct label_draft {
	struct buffer text; /* of any length */
	bool has_trace;
	struct trace_context trace;
};

struct protocol_parser {
	const char *name;
	/* Whether the exchange is in this protocol. */
	bool (*label)(const struct exchange *exchange, struct statements *statements,
		      struct label_draft *draft);
	/* Optional. Called only for an exchange that `label` has accepted. */
	void (*learn)(const struct exchange *exchange, struct statements *statements);
	/* Optional. Called for any exchange. */
	bool (*is_unfinished)(const struct exchange *exchange);
};

extern const struct protocol_parser http_parser, memcached_parser, mysql_parser, postgresql_parser,
	redis_parser, tls_parser;

/* Whether memcached would take the request's first line, which Redis might too. */
bool memcached_is_text(const struct exchange *exchange);

/* Whether the reply's last bytes are known, and are not the SIZE bytes at END. */
bool reply_lacks_end(const struct exchange *exchange, const char *end, size_t size);

/* Cuts TEXT between two characters, to fit in a label. */
void label_shorten(struct buffer *text);

/* Takes TEXT if it comes next. */
bool scan_text(struct cursor *cursor, const char *text);
/* Takes the bytes before the first of STOPS, or all that are left. */
struct bytes scan_until(struct cursor *cursor, const char *stops);
/*
 * Takes a line and its LF or CRLF. If it has no end, LINE is all that was left and this is false.
 */
bool scan_line(struct cursor *cursor, struct cursor *line);
/* Takes a word and the spaces after it. */
struct bytes scan_word(struct cursor *cursor);
u32 scan_big_endian(struct cursor *cursor, size_t size);
u32 scan_little_endian(struct cursor *cursor, size_t size);

bool byte_is_in(u8 byte, const char *set);
/* Whether WORD is not empty and has only bytes of SET. */
bool word_is_made_of(struct bytes word, const char *set);
bool word_is_number(struct bytes word);
/* Finds WORD, in any case, in LIST, whose words have one space between them. Else it is empty. */
struct bytes word_find(struct bytes word, const char *list);

static inline bool word_is_in(struct bytes word, const char *list)
{
	return word_find(word, list).size;
}

static inline struct cursor cursor_over_bytes(struct bytes bytes)
{
	return cursor_over(bytes.data, bytes.size);
}
