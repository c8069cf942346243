/*
 * Where a string ends depends on whether a backslash escapes a quote, and that is a setting of the
 * session, which weir cannot see. Read the wrong way, the inside of a string would look like code.
 * So the text is read both ways, and the label ends at the first string on which they disagree,
 * unless only the usual way makes sense of the whole.
 */
#include "protocols/sql.h"

#include "base/text.h"
#include "protocols/parser.h"

#include <ctype.h>

static const char commands[] =
	"ABORT ALTER ANALYSE ANALYZE BEGIN CALL CHANGE CHECK CHECKPOINT CHECKSUM CLOSE CLUSTER "
	"COMMENT COMMIT COPY CREATE DEALLOCATE DECLARE DELETE DESC DESCRIBE DISCARD DO DROP END "
	"EXECUTE EXPLAIN FETCH FLUSH GRANT HANDLER IMPORT INSERT INSTALL KILL LISTEN LOAD LOCK "
	"MERGE MOVE NOTIFY OPTIMIZE PREPARE PURGE REASSIGN REFRESH REINDEX RELEASE RENAME REPAIR "
	"REPLACE RESET REVOKE ROLLBACK SAVEPOINT SELECT SET SHOW START STOP TABLE TRUNCATE "
	"UNLISTEN UNLOCK UPDATE USE VACUUM VALUES WITH XA";

enum sql_token_kind {
	SQL_END,
	SQL_SPACE, /* or a comment */
	SQL_WORD,
	SQL_QUOTED_NAME,
	SQL_STRING,
	SQL_NUMBER,
	SQL_SIGN,
	SQL_UNCLEAR, /* nothing after it can be trusted */
};

struct sql_token {
	enum sql_token_kind kind;
	struct bytes text;
};

struct sql_lexer {
	struct cursor text;
	enum sql_dialect dialect;
	bool backslash_escapes;
	bool is_unclosed; /* the text ended inside quotes or a comment */
};

static u8 peek(const struct sql_lexer *lexer, size_t ahead)
{
	return ahead < lexer->text.left ? lexer->text.at[ahead] : 0;
}

static u8 take(struct sql_lexer *lexer)
{
	return cursor_read(&lexer->text, u8);
}

static bool is_word_byte(u8 byte)
{
	return isalnum(byte) || byte == '_' || byte >= 0x80;
}

/* From an opening quote to its closing one. A doubled quote stands for itself. */
static void skip_quoted(struct sql_lexer *lexer, bool backslash_escapes)
{
	u8 quote = take(lexer);

	while (lexer->text.left) {
		u8 byte = take(lexer);

		if (byte == quote && peek(lexer, 0) != quote)
			return;
		if (byte == quote || (byte == '\\' && backslash_escapes))
			take(lexer);
	}
	lexer->is_unclosed = true;
}

static void skip_block_comment(struct sql_lexer *lexer)
{
	bool is_mysql = lexer->dialect == SQL_MYSQL;
	/* MySQL runs what is in such a comment, so it may hold strings. */
	bool is_code = is_mysql && (scan_text(&lexer->text, "!") || scan_text(&lexer->text, "M!") ||
				    scan_text(&lexer->text, "+"));
	size_t depth = 1;

	while (depth && lexer->text.left) {
		if (scan_text(&lexer->text, "*/"))
			depth--;
		else if (!is_mysql && scan_text(&lexer->text, "/*"))
			depth++;
		else if (is_code && byte_is_in(peek(lexer, 0), "'\""))
			skip_quoted(lexer, lexer->backslash_escapes);
		else
			take(lexer);
	}
	lexer->is_unclosed |= depth > 0;
}

/* PostgreSQL's `$1`, or `$tag$text$tag$`. */
static enum sql_token_kind lex_dollar(struct sql_lexer *lexer)
{
	const u8 *tag = lexer->text.at;

	take(lexer);
	if (isdigit(peek(lexer, 0))) {
		while (isdigit(peek(lexer, 0)))
			take(lexer);
		return SQL_WORD;
	}
	while (is_word_byte(peek(lexer, 0)))
		take(lexer);
	if (take(lexer) != '$')
		return SQL_UNCLEAR;

	size_t length = lexer->text.at - tag;
	const u8 *end = memmem(lexer->text.at, lexer->text.left, tag, length);

	lexer->is_unclosed |= !end;
	cursor_take(&lexer->text, end ? end - lexer->text.at + length : lexer->text.left);
	return SQL_STRING;
}

/* Takes hex, exponents and digit separators too. */
static enum sql_token_kind lex_number(struct sql_lexer *lexer)
{
	while (is_word_byte(peek(lexer, 0)) || peek(lexer, 0) == '.')
		if (tolower(take(lexer)) == 'e' && byte_is_in(peek(lexer, 0), "+-") &&
		    isdigit(peek(lexer, 1)))
			take(lexer);
	return SQL_NUMBER;
}

/* A word, or a string with a prefix such as E, X, U& or _utf8. */
static enum sql_token_kind lex_word(struct sql_lexer *lexer)
{
	struct bytes word = {lexer->text.at};

	for (; is_word_byte(peek(lexer, 0)) || peek(lexer, 0) == '$'; word.size++)
		take(lexer);
	if (word_is_in(word, "U") && peek(lexer, 0) == '&' && peek(lexer, 1) == '\'')
		take(lexer);
	if (peek(lexer, 0) != '\'' || !(word_is_in(word, "B E N U X") || word.data[0] == '_'))
		return SQL_WORD;
	skip_quoted(lexer, lexer->backslash_escapes ||
				   (lexer->dialect == SQL_POSTGRESQL && word_is_in(word, "E")));
	return SQL_STRING;
}

static enum sql_token_kind lex_kind(struct sql_lexer *lexer)
{
	bool is_mysql = lexer->dialect == SQL_MYSQL;
	u8 first = peek(lexer, 0);

	if (!lexer->text.left)
		return SQL_END;
	if (scan_text(&lexer->text, "/*")) {
		skip_block_comment(lexer);
		return SQL_SPACE;
	}
	if (scan_text(&lexer->text, "--") || (is_mysql && first == '#')) {
		/* To MySQL that is two minus signs, but its author may have meant a comment. */
		if (is_mysql && first == '-' && peek(lexer, 0) > ' ')
			return SQL_UNCLEAR;
		scan_until(&lexer->text, "\n");
		return SQL_SPACE;
	}
	if (first == '\'' || (is_mysql && first == '"')) {
		skip_quoted(lexer, lexer->backslash_escapes);
		return SQL_STRING;
	}
	if (first == (is_mysql ? '`' : '"')) {
		skip_quoted(lexer, false);
		return lexer->is_unclosed ? SQL_UNCLEAR : SQL_QUOTED_NAME;
	}
	if (!is_mysql && first == '$')
		return lex_dollar(lexer);
	if (isdigit(first) || (first == '.' && isdigit(peek(lexer, 1))))
		return lex_number(lexer);
	if (is_word_byte(first))
		return lex_word(lexer);
	take(lexer);
	if (isspace(first))
		return SQL_SPACE;
	return ispunct(first) && first != '\\' ? SQL_SIGN : SQL_UNCLEAR;
}

static struct sql_token lex(struct sql_lexer *lexer)
{
	const u8 *start = lexer->text.at;
	enum sql_token_kind kind = lex_kind(lexer);

	return (struct sql_token){kind, {start, lexer->text.at - start}};
}

static bool is_sign(struct sql_token token, const char *signs)
{
	return token.kind == SQL_SIGN && byte_is_in(token.text.data[0], signs);
}

static bool is_keyword(struct sql_token token, const char *words)
{
	return token.kind == SQL_WORD && word_is_in(token.text, words);
}

/* Whether a server could accept the text, if it reads strings as this lexer does. */
static bool makes_sense(struct sql_lexer lexer, bool is_cut)
{
	for (struct sql_token token; (token = lex(&lexer)).kind != SQL_END;)
		if (token.kind == SQL_UNCLEAR && token.text.data[0] == '\\')
			return false;
	return is_cut || !lexer.is_unclosed;
}

/* How many bytes of the text are certainly read as their author meant them. */
static size_t trusted_size(struct sql_lexer usual, bool is_cut)
{
	struct sql_lexer other = usual;
	const u8 *start = usual.text.at;

	other.backslash_escapes = !usual.backslash_escapes;

	bool is_broken = !makes_sense(usual, is_cut);

	if (!is_broken && !makes_sense(other, is_cut))
		return usual.text.left;
	for (;;) {
		struct sql_token token = lex(&usual);

		/* In a broken statement, any string may have been ended by a quote in its data. */
		if (token.kind == SQL_END || token.text.size != lex(&other).text.size ||
		    (is_broken && token.kind == SQL_STRING))
			return usual.text.at - start;
	}
}

static struct sql_token first_word(struct sql_lexer lexer)
{
	struct sql_token token;

	do
		token = lex(&lexer);
	while (token.kind == SQL_SPACE || is_sign(token, "("));
	return token;
}

/* Some values are written like names: TRUE, and those of settings and passwords. */
static bool is_value(struct sql_token token, struct sql_token previous, bool is_setting)
{
	if (token.kind == SQL_STRING || token.kind == SQL_NUMBER)
		return true;
	if (is_keyword(token, "TRUE FALSE"))
		return !is_keyword(previous, "IS NOT");
	if (token.kind == SQL_QUOTED_NAME && is_keyword(previous, "PASSWORD"))
		return true;
	return token.kind != SQL_SIGN && is_setting &&
	       (is_sign(previous, "=") || is_keyword(previous, "TO"));
}

/* Returns false if it met something unclear. */
static bool add_tokens(struct buffer *out, struct sql_lexer lexer, bool is_setting)
{
	struct sql_token previous = {SQL_END};
	bool has_space = false;

	for (struct sql_token token; (token = lex(&lexer)).kind != SQL_END;) {
		if (token.kind == SQL_UNCLEAR)
			return false;
		if (token.kind == SQL_SPACE) {
			has_space = previous.kind != SQL_END;
			continue;
		}
		if (is_sign(token, "-") && is_sign(previous, "(,=<>") && isdigit(peek(&lexer, 0)))
			continue;
		if (has_space)
			buffer_add_char(out, ' ');
		if (is_value(token, previous, is_setting))
			buffer_add_char(out, '?');
		else
			text_escape(out, (const char *)token.text.data, token.text.size, 0);
		has_space = false;
		previous = token;
	}
	return true;
}

bool sql_normalise(struct buffer *out, enum sql_dialect dialect, struct bytes text, bool is_cut)
{
	struct sql_lexer lexer = {cursor_over_bytes(text), dialect, dialect == SQL_MYSQL};

	lexer.text.left = trusted_size(lexer, is_cut);

	struct sql_token command = first_word(lexer);

	if (!is_keyword(command, commands))
		return false;
	if (!add_tokens(out, lexer, is_keyword(command, "SET")) || lexer.text.left < text.size ||
	    is_cut) {
		buffer_add_text(out, "...");
		return true;
	}
	while (byte_is_in(out->data[out->size - 1], "; "))
		out->size--;
	return true;
}
