#include "codegen/predicate.h"

#include "codegen/task.h"
#include "codegen/text.h"

/* R0 = the left operand, TO = the right. */
static void emit_operands(struct program *p, const struct expression *binary, enum reg to,
			  label fault)
{
	const struct expression *right = binary->operands[1];

	emit_number(p, binary->operands[0], fault);
	if (right->operation == OP_CONSTANT) {
		emit_set(p, to, right->number);
		return;
	}

	enum slot left = program_add_slots(p, 1);

	emit_save(p, left, R0);
	emit_number(p, right, fault);
	emit_move(p, to, R0);
	emit_restore(p, R0, left);
	p->slot_count--;
}

static u8 jump_for(const struct expression *comparison, bool holds)
{
	/* Unsigned and signed, for when it fails and when it holds. */
	static const u8 jumps[][2][2] = {
		[OP_EQUAL] = {{BPF_JNE, BPF_JEQ}, {BPF_JNE, BPF_JEQ}},
		[OP_UNEQUAL] = {{BPF_JEQ, BPF_JNE}, {BPF_JEQ, BPF_JNE}},
		[OP_LESS] = {{BPF_JGE, BPF_JLT}, {BPF_JSGE, BPF_JSLT}},
		[OP_LESS_OR_EQUAL] = {{BPF_JGT, BPF_JLE}, {BPF_JSGT, BPF_JSLE}},
		[OP_GREATER] = {{BPF_JLE, BPF_JGT}, {BPF_JSLE, BPF_JSGT}},
		[OP_GREATER_OR_EQUAL] = {{BPF_JLT, BPF_JGE}, {BPF_JSLT, BPF_JSGE}},
	};

	return jumps[comparison->operation][comparison->is_signed][holds];
}

static void branch_on_strings(struct program *p, const struct expression *test, bool when,
			      label target)
{
	bool jumps_if_alike = when != (test->operation == OP_UNEQUAL);
	label unlike = jumps_if_alike ? label_new(p) : target;

	if (test->operation == OP_MATCH)
		emit_string_matches(p, test->operands[0], test->glob, unlike);
	else
		emit_strings_equal(p, test->operands[0], test->operands[1], unlike);
	if (jumps_if_alike) {
		emit_jump(p, target);
		label_place(p, unlike);
	}
}

static bool is_comparison(enum operation operation)
{
	return operation == OP_MATCH || (operation >= OP_EQUAL && operation <= OP_GREATER_OR_EQUAL);
}

/* Jumps to TARGET if the truth of TEST is WHEN. */
static void branch(struct program *p, const struct expression *test, bool when, label target,
		   label fault)
{
	enum operation operation = test->operation;

	if (operation == OP_NOT) {
		branch(p, test->operands[0], !when, target, fault);
	} else if (operation == OP_AND || operation == OP_OR) {
		bool decisive = operation == OP_OR;
		label after = label_new(p);

		branch(p, test->operands[0], decisive, decisive == when ? target : after, fault);
		branch(p, test->operands[1], when, target, fault);
		label_place(p, after);
	} else if (!is_comparison(operation)) {
		emit_number(p, test, fault);
		emit_jump_if(p, R0, when ? BPF_JNE : BPF_JEQ, 0, target);
	} else if (expression_is_string(test->operands[0])) {
		branch_on_strings(p, test, when, target);
	} else {
		emit_operands(p, test, R1, fault);
		emit_jump_if_reg(p, R0, jump_for(test, when), R1, target);
	}
}

/* A choice, or a truth as 1 or 0. */
static void emit_either(struct program *p, const struct expression *number, label fault)
{
	bool is_choice = number->operation == OP_CHOICE;
	label otherwise = label_new(p), done = label_new(p);

	branch(p, is_choice ? number->operands[0] : number, false, otherwise, fault);
	if (is_choice)
		emit_number(p, number->operands[1], fault);
	else
		emit_set(p, R0, 1);
	emit_jump(p, done);
	label_place(p, otherwise);
	if (is_choice)
		emit_number(p, number->operands[2], fault);
	else
		emit_set(p, R0, 0);
	label_place(p, done);
}

/* Negates REG if SIGN is all ones, and leaves it if SIGN is 0. */
static void apply_sign(struct program *p, enum reg reg, enum reg sign)
{
	emit_alu_reg(p, reg, BPF_XOR, sign);
	emit_alu_reg(p, reg, BPF_SUB, sign);
}

/* BPF has signed division only from Linux 6.6 on. */
static void divide_signed(struct program *p, u8 operation)
{
	emit_move(p, R2, R0);
	emit_alu(p, R2, BPF_ARSH, 63);
	apply_sign(p, R0, R2);
	emit_move(p, R3, R1);
	emit_alu(p, R3, BPF_ARSH, 63);
	apply_sign(p, R1, R3);
	emit_alu_reg(p, R0, operation, R1);
	if (operation == BPF_DIV)
		emit_alu_reg(p, R2, BPF_XOR, R3);
	apply_sign(p, R0, R2);
}

static void emit_arithmetic(struct program *p, const struct expression *binary, label fault)
{
	static const u8 operations[] = {
		[OP_ADD] = BPF_ADD,	    [OP_SUBTRACT] = BPF_SUB,  [OP_MULTIPLY] = BPF_MUL,
		[OP_DIVIDE] = BPF_DIV,	    [OP_REMAINDER] = BPF_MOD, [OP_SHIFT_LEFT] = BPF_LSH,
		[OP_SHIFT_RIGHT] = BPF_RSH, [OP_BIT_AND] = BPF_AND,   [OP_BIT_OR] = BPF_OR,
		[OP_BIT_XOR] = BPF_XOR,
	};
	u8 operation = operations[binary->operation];

	emit_operands(p, binary, R1, fault);
	if (binary->is_signed && (operation == BPF_DIV || operation == BPF_MOD))
		divide_signed(p, operation);
	else
		emit_alu_reg(p, R0,
			     binary->is_signed && operation == BPF_RSH ? BPF_ARSH : operation, R1);
}

static void emit_memory(struct program *p, const struct expression *object, label fault)
{
	const struct type *type = object->type;
	u32 bits = object->bit_size ?: 8 * type->size;

	emit_number(p, object->operands[0], fault);
	emit_alu(p, R0, BPF_ADD, (s32)object->number);
	if (!type_is_number(type))
		return;
	emit_read_value(p, memory_of(object->operands[0]), R0,
			ROUND_UP(object->bit_offset + bits, 8) / 8, fault);
	if (bits < 64 && (object->bit_size || type->is_signed)) {
		emit_alu(p, R0, BPF_LSH, (s32)(64 - bits - object->bit_offset));
		emit_alu(p, R0, type->is_signed ? BPF_ARSH : BPF_RSH, (s32)(64 - bits));
	}
}

static void emit_task_value(struct program *p, enum operation operation)
{
	if (operation == OP_PID) {
		emit_current_ids(p);
		emit_alu(p, R0, BPF_RSH, 32);
		return;
	}
	if (operation == OP_TID)
		emit_current_tid(p);
	else
		emit_call(p, operation == OP_UID ? BPF_FUNC_get_current_uid_gid
						 : BPF_FUNC_get_smp_processor_id);
	emit_extend(p, R0, sizeof(u32), false);
}

void emit_number(struct program *p, const struct expression *number, label fault)
{
	switch (number->operation) {
	case OP_CONSTANT:
		emit_set(p, R0, number->number);
		break;
	case OP_VALUE:
		emit_value(p, number->probe, number->text, fault);
		break;
	case OP_PID ... OP_CPU:
		emit_task_value(p, number->operation);
		break;
	case OP_MEMORY:
		emit_memory(p, number, fault);
		break;
	case OP_CAST:
		emit_number(p, number->operands[0], fault);
		emit_extend(p, R0, number->type->size, number->type->is_signed);
		break;
	case OP_ADD ... OP_BIT_XOR:
		emit_arithmetic(p, number, fault);
		break;
	case OP_TEXT:
	case OP_COMM:
	case OP_STRING:
		program_fail(p, error_usage("a string stands where a number is needed"));
		break;
	default:
		emit_either(p, number, fault);
	}
}

void emit_condition(struct program *p, const struct expression *condition, label rejected)
{
	branch(p, condition, false, rejected, NO_FAULT);
}

struct error *emit_predicate(struct program *p, const struct probe *probe, const char *expression,
			     label rejected)
{
	const struct expression *condition;

	TRY(expression_parse(probe, expression, EXPRESSION_CONDITION, &condition));
	emit_condition(p, condition, rejected);
	return NULL;
}

void emit_argument(struct program *p, const struct probe *probe, u32 index, label fault)
{
	if (index < probe->fetched.count) {
		emit_number(p, probe->fetched.items[index], fault);
		emit_extend(p, R0, probe->fetched.items[index]->type->size, false);
		return;
	}

	AUTO_FREE char *name = xasprintf("arg%u", index + 1);

	emit_value(p, probe, name, fault);
}
