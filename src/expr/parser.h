/*
 * Private to probe/: the three parts of reading an expression. token.c splits the text,
 * expression.c knows the grammar, and operand.c and operator.c know names and types.
 *
 * The first fault is kept and ends the text, and the part that failed yields a 0 in its place, so
 * nothing in between has to check.
 */
#pragma once

#include "expr/expression.h"
#include "probe/resolver.h"

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_LITERAL,
	TOKEN_SIGN,
};

struct token {
	enum token_kind kind;
	const char *at, *end;
	const char *text; /* of a name or a sign */
	const struct expression *literal;
};

struct parser {
	const struct probe *probe;
	struct pool *pool;
	enum expression_use use;
	const char *text;
	struct token token;
	size_t nodes, nesting;
	struct error *error;
};

typedef const struct expression *node;

/* Keeps a fault at the place AT in the text. */
node parser_fail(struct parser *parser, const char *at, const char *format, ...) PRINTF_LIKE(3);
void parser_hint(struct parser *parser, const char *format, ...) PRINTF_LIKE(2);
void parser_advance(struct parser *parser);

node make_node(struct parser *parser, struct expression fields);
node make_constant(struct parser *parser, u64 number, const struct type *type);

/* In these, AT is the place that a fault points to. */
node make_name(struct parser *parser, const char *at, const char *name, bool is_field);
node make_member(struct parser *parser, const char *at, node record, const char *name);
node make_target(struct parser *parser, const char *at, node pointer);
node make_address(struct parser *parser, const char *at, node object);
node make_string(struct parser *parser, const char *at, node address, node length);
node make_cast(struct parser *parser, const char *at, node operand, const struct type *type);
node make_unary(struct parser *parser, const char *at, char sign, node operand);
node make_binary(struct parser *parser, const char *at, enum operation operation, node left,
		 node right);
node make_choice(struct parser *parser, const char *at, node condition, node yes, node no);

/* OPERAND if it is a number, with an array as its address. */
node need_number(struct parser *parser, const char *at, node operand);
/* OPERAND if it is a string, or the string in a character array; else NULL. */
node as_string(struct parser *parser, node operand);

/* NULL if PATTERN has too many steps. */
const struct glob *glob_compile(struct pool *pool, const char *pattern);
