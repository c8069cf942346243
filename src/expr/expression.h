/*
 * The C expressions of --filter, --key and --label, parsed and typed against one probe.
 *
 * They differ from C in three ways: arithmetic has 64 bits, strings compare by their contents, and
 * what cannot be read is 0 or empty.
 */
#pragma once

#include "probe/probe.h"

#define EXPRESSION_TEXT_MAX 4096
#define EXPRESSION_NODES_MAX 1000
#define EXPRESSION_NESTING_MAX 32
#define EXPRESSION_WAITING_MAX 12  /* results kept on the stack while others are computed */
#define EXPRESSION_STRING_SIZE 256 /* room for the strings of one comparison */
#define GLOB_STEPS_MAX 63

enum expression_use {
	EXPRESSION_CONDITION,
	EXPRESSION_NUMBER,
	EXPRESSION_ANY, /* a number or a string */
	/* A classic section's: a number that needs no stack. `pid` is the function's own. */
	EXPRESSION_ARGUMENT,
};

enum operation {
	/* Without operands. */
	OP_CONSTANT, /* `number` */
	OP_TEXT,     /* `text` */
	OP_VALUE,    /* the probe's value called `text` */
	OP_PID,
	OP_TID,
	OP_UID,
	OP_CPU,
	OP_COMM,

	OP_MEMORY, /* what lies `number` bytes from an address; of an array or a record, the address
		    */
	OP_CAST,
	OP_NOT,
	OP_STRING, /* at an address; a second operand limits its length */
	OP_MATCH,  /* a string against `glob` */

	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_REMAINDER,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_BIT_AND,
	OP_BIT_OR,
	OP_BIT_XOR,

	OP_EQUAL,
	OP_UNEQUAL,
	OP_LESS,
	OP_LESS_OR_EQUAL,
	OP_GREATER,
	OP_GREATER_OR_EQUAL,

	OP_AND,
	OP_OR,
	OP_CHOICE,
};

/*
 * A glob as a literal prefix and then an automaton, whose state is a set of bits: bit N says that N
 * steps can have been taken. A character takes the steps that accept it, and a star keeps its bit.
 */
struct glob {
	char *prefix;
	u32 steps;
	u64 stars;
	u64 accepts[256];
};

struct expression {
	enum operation operation;
	const struct type *type; /* NULL for a string */
	const struct probe *probe;
	const struct expression *operands[3];

	u64 number;
	const char *text;
	const struct glob *glob;
	u8 bit_offset, bit_size; /* of a bit-field in memory */
	bool is_signed;		 /* whether operands are compared, divided or shifted as signed */
	bool in_context;	 /* an address in the program's context, so never a user address */
	u8 waiting;		 /* the most results that it keeps on the stack at once */
};

/* A fault is a usage error that points at its place. PROBE's resolver owns the result. */
struct error *expression_parse(const struct probe *probe, const char *text, enum expression_use use,
			       const struct expression **expression);

static inline bool expression_is_string(const struct expression *expression)
{
	return !expression->type;
}

static inline bool expression_is_signed(const struct expression *expression)
{
	return expression->type && expression->type->is_signed;
}

/* The room for all of STRING and its NUL, as far as there is that much. */
u32 expression_string_size(const struct expression *string);

/* Appends the expressions of a list, which is split at the commas that nothing encloses. */
struct error *expressions_split(const char *list, string_vector *texts);

/* Whether it reads the probe's value of that name. */
bool expression_uses(const struct expression *expression, const char *name);
