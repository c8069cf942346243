#include "expr/expression.h"

#include "base/text.h"
#include "event/event.h"
#include "event/term.h"
#include "expr/parser.h"

static node parse_choice(struct parser *parser);
static node parse_unary(struct parser *parser);

static bool is_at(const struct parser *parser, const char *sign)
{
	return parser->token.kind == TOKEN_SIGN && text_is(parser->token.text, sign);
}

static bool accept(struct parser *parser, const char *sign)
{
	if (!is_at(parser, sign))
		return false;
	parser_advance(parser);
	return true;
}

static node fail_expecting(struct parser *parser, const char *wanted)
{
	const struct token *token = &parser->token;

	if (token->kind == TOKEN_END)
		return parser_fail(parser, token->at,
				   "syntax error: the expression ends where %s should be", wanted);
	return parser_fail(parser, token->at, "syntax error: expected %s, not '%.*s'", wanted,
			   (int)(token->end - token->at), token->at);
}

static void expect(struct parser *parser, const char *sign)
{
	if (!accept(parser, sign))
		fail_expecting(parser, pool_printf(parser->pool, "'%s'", sign));
}

static const char *expect_name(struct parser *parser)
{
	const char *name = parser->token.text;

	if (parser->token.kind != TOKEN_NAME)
		fail_expecting(parser, "a name");
	parser_advance(parser);
	return name;
}

static node parse_nested(struct parser *parser, node (*parse)(struct parser *parser))
{
	if (parser->nesting == EXPRESSION_NESTING_MAX)
		return parser_fail(parser, parser->token.at, "an expression may nest %d deep",
				   EXPRESSION_NESTING_MAX);
	parser->nesting++;

	node result = parse(parser);

	parser->nesting--;
	return result;
}

static node parse_call(struct parser *parser, const char *at, const char *name)
{
	if (!text_is(name, "str"))
		return parser_fail(parser, at, "there is no function '%s'; the only one is str()",
				   name);

	node address = parse_nested(parser, parse_choice);
	node length = accept(parser, ",") ? parse_nested(parser, parse_choice) : NULL;

	expect(parser, ")");
	return make_string(parser, at, address, length);
}

static node parse_primary(struct parser *parser)
{
	struct token first = parser->token;

	if (accept(parser, "(")) {
		node inner = parse_nested(parser, parse_choice);

		expect(parser, ")");
		return inner;
	}
	if (first.kind != TOKEN_LITERAL && first.kind != TOKEN_NAME)
		return fail_expecting(parser, "a value");
	parser_advance(parser);
	if (first.kind == TOKEN_LITERAL)
		return first.literal;
	if (accept(parser, "("))
		return parse_call(parser, first.at, first.text);
	if (parser->use != EXPRESSION_ARGUMENT && text_is(first.text, "args") &&
	    (accept(parser, ".") ||
	     (!probe_value(parser->probe, "args") && accept(parser, "->")))) {
		const char *at = parser->token.at;

		return make_name(parser, at, expect_name(parser), true);
	}
	return make_name(parser, first.at, first.text, parser->use == EXPRESSION_ARGUMENT);
}

static node parse_postfix(struct parser *parser)
{
	for (node result = parse_primary(parser);;) {
		const char *at = parser->token.at;

		if (accept(parser, "[")) {
			node index = parse_nested(parser, parse_choice);

			expect(parser, "]");
			result = make_target(parser, at,
					     make_binary(parser, at, OP_ADD, result, index));
		} else if (accept(parser, "->") || accept(parser, ".")) {
			const char *name_at = parser->token.at;

			result = make_member(parser, name_at, result, expect_name(parser));
		} else {
			return result;
		}
	}
}

/* The type in the parentheses that open here, which are then consumed; NULL if they hold none. */
static const struct type *parse_type(struct parser *parser)
{
	static const char words[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ ";
	const char *start = parser->token.end + strspn(parser->token.end, " ");
	const char *stars = start + strspn(start, words), *end = stars + strspn(stars, "* ");

	if (!is_at(parser, "(") || *end != ')' || stars == start)
		return NULL;

	AUTO_FREE char *first = xstrndup(start, strcspn(start, " *)"));
	AUTO_FREE char *declaration = xstrndup(start, end - start);

	if (probe_value(parser->probe, first) && stars == end)
		return NULL;

	const struct type *type = probe_find_type(parser->probe, declaration);

	if (type) {
		parser->token.end = end + 1;
		parser_advance(parser);
	} else if (stars < end || text_is(first, "struct") || text_is(first, "enum")) {
		parser_fail(parser, start, "unknown type '%s'", declaration);
	}
	return type;
}

static node parse_unary(struct parser *parser)
{
	const char *at = parser->token.at;
	const struct type *type = parse_type(parser);

	if (type)
		return make_cast(parser, at, parse_nested(parser, parse_unary), type);
	if (accept(parser, "*"))
		return make_target(parser, at, parse_nested(parser, parse_unary));
	if (accept(parser, "&"))
		return make_address(parser, at, parse_nested(parser, parse_unary));
	if (accept(parser, "!~"))
		return make_unary(parser, at, '!',
				  make_unary(parser, at, '~', parse_nested(parser, parse_unary)));
	if (accept(parser, "!") || accept(parser, "~") || accept(parser, "-") ||
	    accept(parser, "+"))
		return make_unary(parser, at, *at, parse_nested(parser, parse_unary));
	return parse_postfix(parser);
}

static const struct binary_sign {
	const char *sign;
	int precedence;
	enum operation operation;
} binary_signs[] = {
	{"||", 1, OP_OR},
	{"&&", 2, OP_AND},
	{"|", 3, OP_BIT_OR},
	{"^", 4, OP_BIT_XOR},
	{"&", 5, OP_BIT_AND},
	{"==", 6, OP_EQUAL},
	{"!=", 6, OP_UNEQUAL},
	{"~", 6, OP_MATCH},
	{"!~", 6, OP_MATCH},
	{"<", 7, OP_LESS},
	{"<=", 7, OP_LESS_OR_EQUAL},
	{">", 7, OP_GREATER},
	{">=", 7, OP_GREATER_OR_EQUAL},
	{"<<", 8, OP_SHIFT_LEFT},
	{">>", 8, OP_SHIFT_RIGHT},
	{"+", 9, OP_ADD},
	{"-", 9, OP_SUBTRACT},
	{"*", 10, OP_MULTIPLY},
	{"/", 10, OP_DIVIDE},
	{"%", 10, OP_REMAINDER},
	{},
};

static node parse_binary(struct parser *parser, int above)
{
	for (node left = parse_unary(parser);;) {
		const struct binary_sign *binary = binary_signs;
		const char *at = parser->token.at;

		while (binary->sign && !is_at(parser, binary->sign))
			binary++;
		if (binary->precedence <= above)
			return left;
		parser_advance(parser);
		left = make_binary(parser, at, binary->operation, left,
				   parse_binary(parser, binary->precedence));
		if (text_is(binary->sign, "!~"))
			left = make_unary(parser, at, '!', left);
	}
}

static node parse_choice(struct parser *parser)
{
	node condition = parse_binary(parser, 0);
	const char *at = parser->token.at;

	if (!accept(parser, "?"))
		return condition;

	node yes = parse_nested(parser, parse_choice);

	expect(parser, ":");
	return make_choice(parser, at, condition, yes, parse_nested(parser, parse_choice));
}

struct error *expression_parse(const struct probe *probe, const char *text, enum expression_use use,
			       const struct expression **expression)
{
	struct parser parser = {probe, &probe->resolver->pool, use, text, {.end = text}};

	if (strlen(text) > EXPRESSION_TEXT_MAX)
		return error_usage("an expression is limited to %d bytes", EXPRESSION_TEXT_MAX);
	parser_advance(&parser);

	node root = parse_choice(&parser);

	if (parser.token.kind != TOKEN_END)
		fail_expecting(&parser, "an operator");
	*expression = (use == EXPRESSION_ANY ? as_string(&parser, root) : NULL)
			      ?: need_number(&parser, text, root);
	if (use == EXPRESSION_CONDITION && as_string(&parser, root))
		parser_fail(&parser, text, "a string is no condition; compare it with ==, != or ~");
	if (use == EXPRESSION_ARGUMENT && root->waiting)
		parser_fail(&parser, text,
			    "an argument is a name, with members and constant indexes");
	return error_prefix(parser.error, "in the %s for %s",
			    use == EXPRESSION_CONDITION ? "filter" : "expression", probe->spelling);
}

u32 expression_string_size(const struct expression *string)
{
	const struct expression *limit =
		string->operation == OP_STRING ? string->operands[1] : NULL;

	if (limit && limit->operation == OP_CONSTANT && limit->number < EXPRESSION_STRING_SIZE)
		return limit->number + 1;
	return string->operation == OP_COMM ? COMM_SIZE : EXPRESSION_STRING_SIZE;
}

static const char *end_of_item(const char *at)
{
	for (int depth = 0; *at && (depth > 0 || *at != ',');) {
		depth += !!strchr("([", *at) - !!strchr(")]", *at);
		at = *at == '"' || *at == '\'' ? literal_end(at) : at + 1;
	}
	return at;
}

struct error *expressions_split(const char *list, string_vector *texts)
{
	const char *at = list;

	do {
		const char *start = at + strspn(at, " "), *end = at = end_of_item(start);

		while (end > start && end[-1] == ' ')
			end--;
		if (end == start)
			return error_usage("an expression is missing in '%s'", list);
		vector_push(texts, xstrndup(start, end - start));
	} while (*at++);
	return NULL;
}

bool expression_uses(const struct expression *expression, const char *name)
{
	if (expression->operation == OP_VALUE)
		return text_is(expression->text, name);
	for (size_t i = 0; i < ARRAY_SIZE(expression->operands) && expression->operands[i]; i++)
		if (expression_uses(expression->operands[i], name))
			return true;
	return false;
}
