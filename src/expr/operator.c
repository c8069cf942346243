/* The types that operators take and yield. */
#include "base/text.h"
#include "event/event.h"
#include "expr/parser.h"

#define COMM_MAX (COMM_SIZE - 1)

/* What computing FIELDS keeps on the stack, by the order in which codegen/ computes it. */
static u8 count_waiting(const struct expression *fields)
{
	const node *operands = fields->operands;
	bool is_binary = fields->operation >= OP_ADD && fields->operation < OP_AND;
	bool keeps_one = operands[1] && operands[1]->operation != OP_CONSTANT && is_binary;
	u8 most = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields->operands) && operands[i]; i++)
		most = MAX(most, operands[i]->waiting + (i == 1 && keeps_one));
	return most + (fields->operation == OP_STRING ? 2 : 0);
}

static bool compares_strings(const struct expression *expression)
{
	bool compares = expression->operation == OP_MATCH || expression->operation == OP_EQUAL ||
			expression->operation == OP_UNEQUAL;

	if (compares && expression_is_string(expression->operands[0]))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(expression->operands) && expression->operands[i]; i++)
		if (compares_strings(expression->operands[i]))
			return true;
	return false;
}

node make_node(struct parser *parser, struct expression fields)
{
	fields.probe = parser->probe;
	fields.waiting = count_waiting(&fields);
	if (!parser->error && ++parser->nodes > EXPRESSION_NODES_MAX)
		return parser_fail(parser, parser->token.at,
				   "an expression is limited to %d operands and operators",
				   EXPRESSION_NODES_MAX);
	if (!parser->error && fields.waiting > EXPRESSION_WAITING_MAX)
		return parser_fail(
			parser, parser->token.at,
			"an expression may have %d operands waiting for the right side of their operator",
			EXPRESSION_WAITING_MAX);
	return pool_keep(parser->pool, xmemdup(&fields, sizeof(fields)));
}

node make_constant(struct parser *parser, u64 number, const struct type *type)
{
	return make_node(parser, (struct expression){OP_CONSTANT, type, .number = number});
}

static node make_long(struct parser *parser, s64 number)
{
	return make_constant(parser, number, type_integer(sizeof(s64), true));
}

static node converted(struct parser *parser, node operand, const struct type *type)
{
	u32 spare = 64 - 8 * type->size;

	if (operand->operation != OP_CONSTANT)
		return make_node(parser, (struct expression){OP_CAST, type, .operands = {operand},
							     .in_context = operand->in_context});

	u64 high = operand->number << spare;

	return make_constant(parser, type->is_signed ? (u64)((s64)high >> spare) : high >> spare,
			     type);
}

node need_number(struct parser *parser, const char *at, node operand)
{
	if (expression_is_string(operand))
		return parser_fail(
			parser, at,
			"a number is needed here; a string can only be compared, with ==, != or ~");
	if (operand->type->kind == TYPE_ARRAY)
		return converted(parser, operand,
				 type_pointer(parser->pool, operand->type->target));
	if (!type_is_number(operand->type))
		return parser_fail(
			parser, at,
			"this is of type %s, and only integers and pointers can be computed with",
			operand->type->name);
	return operand;
}

node make_string(struct parser *parser, const char *at, node address, node length)
{
	if (expression_is_string(address) && !length)
		return address;
	if (!length && address->type->kind == TYPE_ARRAY && address->type->size)
		length = make_long(parser, address->type->size);
	return make_node(
		parser, (struct expression){OP_STRING,
					    .operands = {
						    need_number(parser, at, address),
						    length ? need_number(parser, at, length) : NULL,
					    }});
}

node as_string(struct parser *parser, node operand)
{
	if (expression_is_string(operand))
		return operand;
	if (operand->type->kind == TYPE_ARRAY && type_is_text(operand->type))
		return make_string(parser, parser->token.at, operand, NULL);
	return NULL;
}

node make_cast(struct parser *parser, const char *at, node operand, const struct type *type)
{
	operand = need_number(parser, at, operand);
	if (!type_is_number(type))
		return parser_fail(parser, at, "a cast is to an integer or a pointer, not to %s",
				   type->name);
	if (type->kind == TYPE_BOOL)
		operand = make_binary(parser, at, OP_UNEQUAL, operand, make_long(parser, 0));
	return converted(parser, operand, type);
}

node make_unary(struct parser *parser, const char *at, char sign, node operand)
{
	operand = need_number(parser, at, operand);
	if (sign == '!')
		return make_node(parser,
				 (struct expression){OP_NOT, &type_bool, .operands = {operand}});
	if (sign == '+')
		return operand;
	if (operand->operation == OP_CONSTANT && operand->type->is_signed) {
		s64 number = (s64)(sign == '-' ? -operand->number : ~operand->number);

		return number == (s32)number ? make_constant(parser, number, operand->type)
					     : make_long(parser, number);
	}
	return make_binary(parser, at, sign == '-' ? OP_MULTIPLY : OP_BIT_XOR, operand,
			   make_long(parser, -1));
}

/* Beside a string, a pointer to characters is one too, and so is 'a'. */
static node need_string(struct parser *parser, const char *at, node operand)
{
	node string = as_string(parser, operand);

	if (!string && operand->operation == OP_CONSTANT && operand->text)
		return make_node(parser, (struct expression){OP_TEXT, .text = operand->text});
	if (!string && type_is_text(operand->type))
		string = make_string(parser, at, operand, NULL);
	if (!string) {
		node failure = parser_fail(parser, at,
					   "a string cannot be compared with something of type %s",
					   operand->type->name);

		parser_hint(parser, "str(ADDRESS) is the string at an address");
		return failure;
	}
	/* The stack has room for the strings of one comparison. */
	if (compares_strings(string))
		return parser_fail(
			parser, at,
			"a string that is compared cannot depend on another comparison of strings");
	return string;
}

/* `comm`, a field such as `next_comm`, or a task_struct's member. */
static bool is_task_name(node string)
{
	node array = string->operation == OP_STRING ? string->operands[0]->operands[0] : NULL;

	if (array && array->type && array->type->kind == TYPE_ARRAY && !array->probe->is_user)
		return array->text && text_ends_with(array->text, "comm");
	return string->operation == OP_COMM;
}

/* The kernel cuts a task's name short, so a literal that is compared with one must be cut too. */
static const char *cut_like_a_name(struct parser *parser, node string, const char *literal,
				   size_t length)
{
	if (!is_task_name(string) || length <= COMM_MAX)
		return literal;
	resolver_warn(
		parser->probe->resolver,
		"the kernel cuts a task's name to %d bytes, so \"%s\" matches every name that starts with \"%.*s\"",
		COMM_MAX, literal, COMM_MAX, literal);
	return pool_printf(parser->pool, "%.*s", COMM_MAX, literal);
}

static node make_match(struct parser *parser, const char *at, node string, node pattern)
{
	if (pattern->operation != OP_TEXT)
		return parser_fail(parser, at, "the right side of ~ is a glob in quotes");

	const char *text =
		cut_like_a_name(parser, string, pattern->text, strcspn(pattern->text, "*?[\\"));
	const struct glob *glob = glob_compile(parser->pool, text);

	if (!glob)
		return parser_fail(
			parser, at,
			"a glob may have %d characters beside its stars after its first wildcard",
			GLOB_STEPS_MAX);
	if (is_task_name(string) && strlen(glob->prefix) + glob->steps > COMM_MAX)
		resolver_warn(parser->probe->resolver,
			      "the kernel cuts a task's name to %d bytes, so \"%s\" matches none",
			      COMM_MAX, text);
	return make_node(parser, (struct expression){OP_MATCH, &type_bool, .operands = {string},
						     .glob = glob});
}

static node compare_strings(struct parser *parser, const char *at, enum operation operation,
			    node left, node right)
{
	left = need_string(parser, at, left);
	right = need_string(parser, at, right);
	if (operation == OP_MATCH)
		return make_match(parser, at, left, right);
	if (left->operation == OP_TEXT && right->operation != OP_TEXT)
		return compare_strings(parser, at, operation, right, left);
	if (right->operation == OP_TEXT)
		right = make_node(
			parser, (struct expression){
					OP_TEXT, .text = cut_like_a_name(parser, left, right->text,
									 strlen(right->text))});
	return make_node(parser,
			 (struct expression){operation, &type_bool, .operands = {left, right}});
}

static bool is_unsigned_of_size(node operand, u32 size)
{
	return !operand->type->is_signed && operand->type->size == size &&
	       (!operand->bit_size || operand->bit_size >= 32);
}

static bool computes_signed(node left, node right)
{
	return !is_unsigned_of_size(left, sizeof(u64)) && !is_unsigned_of_size(right, sizeof(u64));
}

static node compare_numbers(struct parser *parser, enum operation operation, node left, node right)
{
	/* As in C, an unsigned int equals -1 if all its bits are set. */
	if (is_unsigned_of_size(left, sizeof(u32)) && right->type->size <= sizeof(u32))
		right = converted(parser, right, type_integer(sizeof(u32), false));
	else if (is_unsigned_of_size(right, sizeof(u32)) && left->type->size <= sizeof(u32))
		left = converted(parser, left, type_integer(sizeof(u32), false));
	return make_node(parser,
			 (struct expression){operation, &type_bool, .operands = {left, right},
					     .is_signed = computes_signed(left, right)});
}

static node compute(struct parser *parser, enum operation operation, node left, node right)
{
	bool is_shift = operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT;
	bool is_signed = computes_signed(left, is_shift ? left : right);
	const struct type *type = type_integer(sizeof(u64), is_signed);

	if (operation == OP_MULTIPLY && left->operation == OP_CONSTANT &&
	    right->operation == OP_CONSTANT)
		return make_constant(parser, left->number * right->number, type);
	return make_node(parser, (struct expression){operation, type, .operands = {left, right},
						     .is_signed = is_signed});
}

static node move_pointer(struct parser *parser, enum operation operation, node pointer, node other)
{
	node size = make_long(parser, pointer->type->target->size ?: 1);

	if (other->type->target) {
		node bytes = compute(parser, operation, pointer, other);

		return compute(parser, OP_DIVIDE, converted(parser, bytes, size->type), size);
	}
	return make_node(parser,
			 (struct expression){
				 operation,
				 pointer->type,
				 .operands = {pointer, compute(parser, OP_MULTIPLY, other, size)},
				 .in_context = pointer->in_context,
			 });
}

node make_binary(struct parser *parser, const char *at, enum operation operation, node left,
		 node right)
{
	bool is_equality = operation == OP_EQUAL || operation == OP_UNEQUAL;

	if (operation == OP_MATCH ||
	    (is_equality && (as_string(parser, left) || as_string(parser, right))))
		return compare_strings(parser, at, operation, left, right);
	left = need_number(parser, at, left);
	right = need_number(parser, at, right);
	if (operation == OP_AND || operation == OP_OR)
		return make_node(parser, (struct expression){operation, &type_bool,
							     .operands = {left, right}});
	if (operation >= OP_EQUAL)
		return compare_numbers(parser, operation, left, right);
	if (operation == OP_ADD && right->type->target && left->type->target)
		return parser_fail(parser, at, "two pointers cannot be added");
	if (operation == OP_ADD && right->type->target)
		return move_pointer(parser, operation, right, left);
	if ((operation == OP_ADD || operation == OP_SUBTRACT) && left->type->target)
		return move_pointer(parser, operation, left, right);
	if ((operation == OP_DIVIDE || operation == OP_REMAINDER) &&
	    right->operation == OP_CONSTANT && !right->number)
		return parser_fail(parser, at, "this divides by zero");
	return compute(parser, operation, left, right);
}

node make_choice(struct parser *parser, const char *at, node condition, node yes, node no)
{
	struct expression choice = {OP_CHOICE, .operands = {need_number(parser, at, condition)}};

	if (as_string(parser, yes) || as_string(parser, no)) {
		choice.operands[1] = need_string(parser, at, yes);
		choice.operands[2] = need_string(parser, at, no);
	} else {
		choice.operands[1] = yes = need_number(parser, at, yes);
		choice.operands[2] = no = need_number(parser, at, no);
		choice.type = yes->type->target
				      ? yes->type
				      : type_integer(sizeof(u64), computes_signed(yes, no));
	}
	return make_node(parser, choice);
}
