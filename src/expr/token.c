#include "base/text.h"
#include "expr/parser.h"

#include <ctype.h>
#include <errno.h>

#define EXCERPT_MARGIN 60

/* The text around AT, and under it a caret. */
static void add_excerpt(struct buffer *out, const char *text, const char *at)
{
	const char *start = at - MIN(at - text, EXCERPT_MARGIN),
		   *end = at + strnlen(at, EXCERPT_MARGIN);
	size_t column = start > text ? strlen("...") : 0;

	buffer_printf(out, "\n  %s", start > text ? "..." : "");
	for (const char *each = start; each < end; each++) {
		buffer_add_char(out, isspace((u8)*each) ? ' ' : *each);
		column += each < at && (*each & 0xc0) != 0x80;
	}
	buffer_printf(out, "%s\n  %*s^", *end ? "..." : "", (int)column, "");
}

node parser_fail(struct parser *parser, const char *at, const char *format, ...)
{
	if (!parser->error) {
		SCOPED(buffer_deinit) struct buffer excerpt = {};
		va_list arguments;

		va_start(arguments, format);
		AUTO_FREE char *message = xvasprintf(format, arguments);
		va_end(arguments);
		add_excerpt(&excerpt, parser->text, at);
		parser->error = error_usage("%s%s", message, buffer_text(&excerpt));
	}
	parser->token = (struct token){TOKEN_END, at, at, ""};
	return make_constant(parser, 0, type_integer(sizeof(int), true));
}

void parser_hint(struct parser *parser, const char *format, ...)
{
	va_list arguments;

	if (parser->error->hint)
		return;
	va_start(arguments, format);
	parser->error->hint = xvasprintf(format, arguments);
	va_end(arguments);
}

/* The first of C's types that the literal fits. */
static const struct type *literal_type(u64 number, bool is_decimal, const char *suffix,
				       size_t length)
{
	bool is_unsigned = memchr(suffix, 'u', length) || memchr(suffix, 'U', length);
	bool is_long = length > is_unsigned;

	if (!is_long && !is_unsigned && number <= INT32_MAX)
		return type_integer(sizeof(s32), true);
	if (!is_long && (is_unsigned || !is_decimal) && number <= UINT32_MAX)
		return type_integer(sizeof(u32), false);
	return type_integer(sizeof(u64), !is_unsigned && number <= INT64_MAX);
}

static struct token read_number(struct parser *parser, const char *at)
{
	const char *bits = text_after(at, "0b");
	char *end;

	errno = 0;

	u64 number = bits && isdigit((u8)*bits) ? strtoull(bits, &end, 2) : strtoull(at, &end, 0);
	size_t suffix = strspn(end, "uUlL");

	if (errno)
		parser_fail(parser, at, "this number has more than 64 bits");
	else if (suffix > 3 || isalnum((u8)end[suffix]) || end[suffix] == '.' || end[suffix] == '_')
		parser_fail(parser, end,
			    "a number is an integer as in C, with no unit and no fraction");
	return (struct token){
		TOKEN_LITERAL, at, end + suffix, "",
		make_constant(parser, number, literal_type(number, *at != '0', end, suffix))};
}

/* Appends what the escape after a backslash stands for, and returns its end. */
static const char *read_escape(const char *at, struct buffer *out)
{
	static const char letters[] = "abefnrtv\\\"'", meanings[] = "\a\b\033\f\n\r\t\v\\\"'";
	const char *letter = strchr(letters, *at), *digits = at + (*at == 'x');
	size_t count = *at == 'x' ? MIN(strspn(digits, "0123456789abcdefABCDEF"), 2)
				  : MIN(strspn(digits, "01234567"), 3);

	if (count) {
		char number[4] = {};

		buffer_add_char(out, (char)strtoul(memcpy(number, digits, count), NULL,
						   *at == 'x' ? 16 : 8));
		return digits + count;
	}
	/* The backslash stays before any other character, for a glob to see. */
	buffer_add_char(out, letter ? meanings[letter - letters] : '\\');
	return letter ? at + 1 : at;
}

/* Either quote makes a string, as the shell has taken the other. One character is also a number. */
static struct token read_quoted(struct parser *parser, const char *at)
{
	struct buffer contents = {};
	const char *end = at + 1;

	while (*end && *end != *at) {
		if (*end == '\\' && end[1])
			end = read_escape(end + 1, &contents);
		else
			buffer_add_char(&contents, *end++);
	}

	size_t length = contents.size;
	struct expression literal = {OP_TEXT,
				     .text = pool_keep(parser->pool, buffer_take(&contents))};

	if (*at == '\'' && length == 1) {
		literal.operation = OP_CONSTANT;
		literal.type = type_integer(sizeof(int), true);
		literal.number = (s64)literal.text[0];
	} else if (strlen(literal.text) != length) {
		parser_fail(parser, at, "a string ends at its first NUL, so none can be inside it");
	}
	if (!*end)
		parser_fail(parser, at, "this string has no closing quote");
	else if (length > EXPRESSION_STRING_SIZE - 2)
		parser_fail(parser, at, "a string is limited to %d bytes",
			    EXPRESSION_STRING_SIZE - 2);
	return (struct token){TOKEN_LITERAL, at, end + !!*end, "", make_node(parser, literal)};
}

static struct token read_sign(struct parser *parser, const char *at)
{
	static const char *const signs[] = {
		"->", "<<", ">>", "<=", ">=", "==", "!=", "!~", "&&", "||", "+", "-", "*", "/", "%",
		"&",  "|",  "^",  "~",	"!",  "<",  ">",  "(",	")",  "[",  "]", ".", ",", "?", ":",
	};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (text_after(at, signs[i]))
			return (struct token){TOKEN_SIGN, at, at + strlen(signs[i]), signs[i]};
	if (*at == '=')
		parser_fail(parser, at,
			    "syntax error: a comparison is written ==, or ~ for a glob");
	else
		parser_fail(parser, at,
			    "syntax error: this character has no meaning in an expression");
	return parser->token;
}

static struct token read_token(struct parser *parser, const char *at)
{
	const char *end = at;

	if (!*at)
		return (struct token){TOKEN_END, at, at, ""};
	if (isdigit((u8)*at))
		return read_number(parser, at);
	if (*at == '"' || *at == '\'')
		return read_quoted(parser, at);
	while (isalnum((u8)*end) || *end == '_')
		end++;
	if (end == at)
		return read_sign(parser, at);
	return (struct token){TOKEN_NAME, at, end, pool_keep(parser->pool, xstrndup(at, end - at))};
}

void parser_advance(struct parser *parser)
{
	if (parser->error)
		return;

	struct token next =
		read_token(parser, parser->token.end + strspn(parser->token.end, " \t\r\n"));

	if (!parser->error)
		parser->token = next;
}
