#include "event/term.h"

#include "base/text.h"

#include <ctype.h>

#define DEPTH_MAX 100 /* the kernel's gfp flags nest a third as deep */

struct term {
	enum term_kind {
		TERM_NUMBER,
		TERM_TEXT,
		TERM_FIELD,
		TERM_OPERATION, /* on two parts */
		TERM_CHOICE,	/* a condition and its two results */
		TERM_SYMBOL,	/* the subject, then numbers and texts in pairs */
		TERM_FLAGS,	/* the same */
	} kind;
	u64 number;
	struct bytes text; /* also an operator, or what stands between flags */
	u32 height;
	VECTOR(struct term *) parts;
};

struct parser {
	const char *at;
	const struct format *format;
	struct reading reading;
	u32 depth;
	bool has_failed;
};

/* Loosest first, but each before those that it starts with. */
static const struct {
	const char *spelling;
	u8 rank;
} operators[] = {
	{"||", 1}, {"&&", 2}, {"|", 3},	 {"^", 4}, {"&", 5}, {"==", 6},
	{"!=", 6}, {"<<", 7}, {">>", 7}, {"+", 8}, {"-", 8},
};

void term_free(struct term *term)
{
	if (!term)
		return;
	vector_each(part, &term->parts)
		term_free(*part);
	vector_deinit(&term->parts);
	free(term);
}

static u64 operate(struct bytes sign, u64 left, u64 right)
{
	bool is_doubled = sign.size == 2;

	switch (sign.data[0]) {
	case '|':
		return is_doubled ? left || right : left | right;
	case '&':
		return is_doubled ? left && right : left & right;
	case '^':
		return left ^ right;
	case '=':
		return left == right;
	case '!':
		return left != right;
	case '<':
		return left << right % 64;
	case '>':
		return left >> right % 64;
	case '+':
		return left + right;
	default:
		return left - right;
	}
}

static u64 evaluate(const struct term *term, u64 value)
{
	struct term *const *parts = term->parts.items;

	switch (term->kind) {
	case TERM_FIELD:
		return value;
	case TERM_OPERATION:
		return operate(term->text, evaluate(parts[0], value), evaluate(parts[1], value));
	case TERM_CHOICE:
		return evaluate(parts[evaluate(parts[0], value) ? 1 : 2], value);
	default:
		return term->number;
	}
}

static bool add_symbol(struct buffer *out, const struct term *table, u64 value)
{
	struct term *const *parts = table->parts.items;
	u64 subject = evaluate(parts[0], value);

	for (size_t i = 1; i < table->parts.count; i += 2)
		if (parts[i]->number == subject)
			return term_add_text(out, parts[i + 1], value);
	return false;
}

/* A flag takes its bits away from those after it, and bits without a name come last. */
static bool add_flags(struct buffer *out, const struct term *table, u64 value)
{
	struct term *const *parts = table->parts.items;
	u64 all = evaluate(parts[0], value), rest = all;

	if (!all)
		return add_symbol(out, table, value);
	for (size_t i = 1; i <= table->parts.count && rest; i += 2) {
		u64 bits = i < table->parts.count ? parts[i]->number : rest;

		if (!bits || (rest & bits) != bits)
			continue;
		if (rest != all)
			text_escape(out, (const char *)table->text.data, table->text.size, '\0');
		if (i < table->parts.count)
			term_add_text(out, parts[i + 1], value);
		else
			buffer_printf(out, "%#llx", rest);
		rest &= ~bits;
	}
	return true;
}

bool term_add_text(struct buffer *out, const struct term *term, u64 value)
{
	struct term *const *parts = term->parts.items;

	switch (term->kind) {
	case TERM_TEXT:
		text_escape(out, (const char *)term->text.data, term->text.size, '\0');
		return true;
	case TERM_CHOICE:
		return term_add_text(out, parts[evaluate(parts[0], value) ? 1 : 2], value);
	case TERM_SYMBOL:
		return add_symbol(out, term, value);
	case TERM_FLAGS:
		return add_flags(out, term, value);
	default:
		return false;
	}
}

const char *literal_end(const char *text)
{
	char quote = *text++;

	while (*text && *text != quote)
		text += text[0] == '\\' && text[1] ? 2 : 1;
	return *text ? text + 1 : text;
}

/* After a failure nothing is accepted, so every loop ends, and each function still gives a term. */
static bool accept(struct parser *parser, const char *token)
{
	parser->at += strspn(parser->at, " ");

	const char *after = parser->has_failed ? NULL : text_after(parser->at, token);

	parser->at = after ?: parser->at;
	return after;
}

static void expect(struct parser *parser, const char *token)
{
	parser->has_failed = !accept(parser, token);
}

static struct term *number(u64 value)
{
	return NEW(struct term, TERM_NUMBER, value);
}

static struct term *add_part(struct parser *parser, struct term *term, struct term *part)
{
	vector_push(&term->parts, part);
	term->height = MAX(term->height, part->height + 1);
	parser->has_failed |= term->height > DEPTH_MAX;
	return part;
}

static struct term *operation(struct parser *parser, const char *sign, struct term *left,
			      struct term *right)
{
	struct term *term =
		NEW(struct term, TERM_OPERATION, .text = {(const u8 *)sign, strlen(sign)});

	add_part(parser, term, left);
	add_part(parser, term, right);
	if (left->kind != TERM_NUMBER || right->kind != TERM_NUMBER)
		return term;

	u64 constant = evaluate(term, 0);

	term_free(term);
	return number(constant);
}

static struct term *parse_choice(struct parser *parser);

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isalnum((u8)text[length]) || text[length] == '_')
		length++;
	return length;
}

static struct term *parse_field(struct parser *parser)
{
	AUTO_FREE char *name = xstrndup(parser->at, word_length(parser->at));
	const struct field *field = format_find(parser->format, name);

	parser->at += strlen(name);
	parser->has_failed |= !field || (parser->reading.field && parser->reading.field != field);
	parser->reading.field = field;
	return NEW(struct term, TERM_FIELD);
}

/* Its opening quote has been accepted. */
static struct bytes parse_text(struct parser *parser)
{
	const char *start = parser->at;

	parser->at = literal_end(start - 1);
	return (struct bytes){(const u8 *)start, MAX(parser->at - start, 1) - 1};
}

/* An entry whose number the kernel has left as a name is of no use, but the others are. */
static void parse_entry(struct parser *parser, struct term *table)
{
	bool is_end = accept(parser, "}");
	struct parser trial = *parser;
	struct term *key = parse_choice(&trial);

	expect(&trial, ",");
	expect(&trial, "\"");
	if (is_end || trial.has_failed || key->kind != TERM_NUMBER) {
		term_free(key);
		parser->at += is_end ? 0 : strcspn(parser->at, "}");
	} else {
		add_part(parser, table, key);
		add_part(parser, table, NEW(struct term, TERM_TEXT, .text = parse_text(&trial)));
		parser->at = trial.at;
	}
	if (!is_end)
		expect(parser, "}");
}

static struct term *parse_table(struct parser *parser, enum term_kind kind)
{
	struct term *table = NEW(struct term, kind);

	accept(parser, "_u64");
	expect(parser, "(");
	parser->reading.is_whole =
		add_part(parser, table, parse_choice(parser))->kind == TERM_FIELD;
	if (kind == TERM_FLAGS && accept(parser, ",") && accept(parser, "\""))
		table->text = parse_text(parser);
	while (accept(parser, ",") && accept(parser, "{"))
		parse_entry(parser, table);
	expect(parser, ")");
	return table;
}

/*
 * After a '(': a type is words and stars, and unlike an unknown name it has an operand behind it.
 */
static bool accept_cast(struct parser *parser)
{
	const char *at = parser->at + strspn(parser->at, " ");

	if (!isalpha((u8)*at) && *at != '_')
		return false;
	while (word_length(at) || *at == ' ' || *at == '*')
		at++;
	if (*at++ != ')')
		return false;
	at += strspn(at, " ");
	if (!word_length(at) && *at != '(' && *at != '~')
		return false;
	parser->at = at;
	return true;
}

static struct term *parse_operand(struct parser *parser);

static struct term *parse_any_operand(struct parser *parser)
{
	if (accept(parser, "(")) {
		if (accept_cast(parser))
			return parse_operand(parser);

		struct term *inner = parse_choice(parser);

		expect(parser, ")");
		return inner;
	}
	if (accept(parser, "~"))
		return operation(parser, "^", number(~0ULL), parse_operand(parser));
	if (accept(parser, "-"))
		return operation(parser, "-", number(0), parse_operand(parser));
	if (accept(parser, "!"))
		return operation(parser, "==", number(0), parse_operand(parser));
	if (accept(parser, "\""))
		return NEW(struct term, TERM_TEXT, .text = parse_text(parser));
	if (accept(parser, "REC->"))
		return parse_field(parser);
	if (accept(parser, "__print_symbolic"))
		return parse_table(parser, TERM_SYMBOL);
	if (accept(parser, "__print_flags"))
		return parse_table(parser, TERM_FLAGS);

	const char *digits = parser->at;

	parser->has_failed |= !isdigit((u8)*digits);
	parser->at += word_length(digits);
	return number(strtoull(digits, NULL, 0));
}

static struct term *parse_operand(struct parser *parser)
{
	parser->has_failed |= ++parser->depth > DEPTH_MAX;

	struct term *term = parse_any_operand(parser);

	parser->depth--;
	return term;
}

static struct term *parse_operations(struct parser *parser, u8 above_rank)
{
	struct term *left = parse_operand(parser);

	for (;;) {
		struct parser ahead = *parser;
		size_t i = 0;

		while (i < ARRAY_SIZE(operators) && !accept(&ahead, operators[i].spelling))
			i++;
		if (i == ARRAY_SIZE(operators) || operators[i].rank <= above_rank)
			return left;
		*parser = ahead;
		left = operation(parser, operators[i].spelling, left,
				 parse_operations(parser, operators[i].rank));
	}
}

static struct term *parse_choice(struct parser *parser)
{
	struct term *condition = parse_operations(parser, 0);

	if (!accept(parser, "?"))
		return condition;

	struct term *choice = NEW(struct term, TERM_CHOICE);

	parser->has_failed |= ++parser->depth > DEPTH_MAX;
	add_part(parser, choice, condition);
	add_part(parser, choice, parse_choice(parser));
	expect(parser, ":");
	add_part(parser, choice, parse_choice(parser));
	parser->depth--;
	return choice;
}

static const char *argument_end(const char *at)
{
	for (int depth = 0; *at && (depth > 0 || *at != ',');) {
		depth += (*at == '(') - (*at == ')');
		at = *at == '"' || *at == '\'' ? literal_end(at) : at + 1;
	}
	return at;
}

struct reading term_parse(const char **text, const struct format *format)
{
	struct parser parser = {*text, format};
	struct term *term = parse_choice(&parser);

	*text = argument_end(*text);
	if (parser.has_failed || parser.at + strspn(parser.at, " ") != *text) {
		term_free(term);
		return (struct reading){};
	}
	parser.reading.term = term;
	parser.reading.is_whole |= term->kind == TERM_FIELD;
	return parser.reading;
}
