#include "symbols/unwind/cfi.h"

#include <dwarf.h>

#define OPERANDS_MAX 16

/* Stands for the canonical frame address, the caller's stack pointer, as the base of a recipe. */
#define CFA REGISTERS_MAX

/* A value is its base register plus the offset, or an expression's result; or is stored there. */
struct recipe {
	const Dwarf_Op *expression; /* the table owns it */
	s32 offset;
	u8 length; /* of the expression */
	u8 target;
	u8 base;
	bool is_stored;
};

struct rule {
	struct recipe cfa;
	u8 return_register;
	bool is_outermost;
	bool is_signal;
	bool loses_sp;
	bool is_guess;
	bool follows_clone;
	u32 count;
	struct recipe changes[REGISTERS_MAX]; /* only `count` of them are kept */
};

void unwind_state_init(struct unwind_state *state, const struct machine *machine,
		       const struct user_state *user)
{
	*state = (struct unwind_state){.machine = machine, .stack = user->stack};
	for (int i = 0; i < machine->register_count; i++) {
		u64 bit = 1ULL << machine->perf_numbers[i];

		if (user->mask & bit) {
			state->registers[i] =
				user->registers[__builtin_popcountll(user->mask & (bit - 1))];
			state->known |= 1ULL << i;
		}
	}
	state->stack_start = state->registers[machine->sp];
}

static const struct rule *keep(const struct rule *rule, struct interner *store)
{
	size_t size = offsetof(struct rule, changes) + rule->count * sizeof(struct recipe);

	return (const void *)interned(store, intern(store, rule, size)).data;
}

/* libdw gives everything as an expression, of which nearly all have one of a few simple forms. */
static struct recipe recipe_from(const Dwarf_Op *ops, size_t length, bool is_stored)
{
	if (ops[length - 1].atom == DW_OP_stack_value && length > 1) {
		is_stored = false;
		length--;
	}
	if (length == 1 && ops->atom == DW_OP_bregx && ops->number < REGISTERS_MAX)
		return (struct recipe){
			.base = ops->number, .offset = ops->number2, .is_stored = is_stored};
	if (length == 1 && ops->atom == DW_OP_regx && ops->number < REGISTERS_MAX)
		return (struct recipe){.base = ops->number};
	if (ops->atom == DW_OP_call_frame_cfa &&
	    (length == 1 || (length == 2 && ops[1].atom == DW_OP_plus_uconst)))
		return (struct recipe){.base = CFA,
				       .offset = length == 2 ? ops[1].number : 0,
				       .is_stored = is_stored};
	return (struct recipe){.expression = ops,
			       .length = length <= UINT8_MAX ? length : 0,
			       .is_stored = is_stored};
}

static void add_change(struct rule *rule, Dwarf_Frame *frame, int target)
{
	Dwarf_Op simple[3], *ops;
	size_t length;

	if (dwarf_frame_register(frame, target, simple, &ops, &length))
		return;
	/*
	 * libdw calls some preserved registers undefined, so only the return address is believed.
	 */
	if (!length) {
		rule->is_outermost |= ops && target == rule->return_register;
		return;
	}

	struct recipe recipe = recipe_from(ops, length, true);

	recipe.target = target;
	if (recipe.expression != simple)
		rule->changes[rule->count++] = recipe;
}

const struct rule *rule_from_table(Dwarf_CFI *table, u64 address, const struct machine *machine,
				   struct interner *store)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	struct rule rule = {};
	Dwarf_Op *ops;
	size_t length;

	if (!table || dwarf_cfi_addrframe(table, address, &frame) ||
	    dwarf_frame_cfa(frame, &ops, &length) || !length)
		return NULL;

	int return_register = dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);

	if (return_register < 0 || return_register >= machine->register_count)
		return NULL;
	rule.return_register = return_register;
	rule.cfa = recipe_from(ops, length, false);
	/* A register that no machine has. OPS lies in FRAME then, which is about to be freed. */
	if (rule.cfa.expression && ops->atom == DW_OP_bregx)
		return NULL;
	for (int i = 0; i < machine->register_count; i++)
		add_change(&rule, frame, i);
	return keep(&rule, store);
}

static void add_saved(struct rule *rule, u8 target, s32 offset)
{
	rule->changes[rule->count++] =
		(struct recipe){.target = target, .base = CFA, .offset = offset, .is_stored = true};
}

const struct rule *rule_for_frame_pointer(const struct machine *machine, struct interner *store)
{
	struct rule rule = {
		.cfa = {.base = machine->fp, .offset = 2 * machine->word_size},
		.return_register = machine->link ?: machine->pc,
		/* On Arm the pair of saved registers may lie anywhere in the frame. */
		.loses_sp = machine->link,
		.is_guess = true,
	};

	add_saved(&rule, machine->fp, -2 * machine->word_size);
	add_saved(&rule, rule.return_register, -machine->word_size);
	return keep(&rule, store);
}

const struct rule *rule_for_no_frame(const struct machine *machine, u32 pushed,
				     struct interner *store)
{
	struct rule rule = {
		.cfa = {.base = machine->sp,
			.offset = (pushed + !machine->link) * machine->word_size},
		.return_register = machine->link ?: machine->pc,
	};

	if (!machine->link)
		add_saved(&rule, machine->pc, -machine->word_size);
	return keep(&rule, store);
}

/* On Arm, Go saves the link register at the bottom of the frame. */
const struct rule *rule_for_go_frame(const struct machine *machine, u32 size, bool is_outermost,
				     struct interner *store)
{
	struct rule rule = {
		.cfa = {.base = machine->sp,
			.offset = size + (machine->link ? 0 : machine->word_size)},
		.return_register = machine->link ?: machine->pc,
		.is_outermost = is_outermost,
	};

	if (!machine->link)
		add_saved(&rule, machine->pc, -machine->word_size);
	else if (size)
		add_saved(&rule, machine->link, -size);
	return keep(&rule, store);
}

const struct rule *rule_after_clone(const struct machine *machine, struct interner *store)
{
	struct rule rule = {.cfa = {.base = machine->sp, .offset = machine->word_size},
			    .return_register = machine->pc,
			    .follows_clone = true};

	add_saved(&rule, machine->pc, -machine->word_size);
	return keep(&rule, store);
}

const struct rule *rule_for_signal_frame(const struct machine *machine, struct interner *store)
{
	struct rule rule = {
		.cfa = {.base = machine->sp}, .return_register = machine->pc, .is_signal = true};

	for (int i = 0; i < machine->register_count; i++)
		add_saved(&rule, i,
			  machine->signal_context + machine->signal_slots[i] * machine->word_size);
	return keep(&rule, store);
}

static bool read_register(const struct unwind_state *state, u64 number, u64 *value)
{
	if (number >= REGISTERS_MAX || !(state->known >> number & 1))
		return false;
	*value = state->registers[number];
	return true;
}

static bool read_stack(const struct unwind_state *state, u64 address, u64 *value)
{
	u64 at = address - state->stack_start;
	u32 narrow;

	if (at >= state->stack.size || state->stack.size - at < state->machine->word_size)
		return false;
	if (state->machine->word_size == sizeof(*value)) {
		memcpy(value, state->stack.data + at, sizeof(*value));
	} else {
		memcpy(&narrow, state->stack.data + at, sizeof(narrow));
		*value = narrow;
	}
	return true;
}

static bool combine(u8 operation, u64 *left, u64 right)
{
	switch (operation) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (s64)*left >= (s64)right;
		return true;
	default:
		return false;
	}
}

/* The operations that PLTs, signal frames, realigned stacks and hand-written assembly use. */
static bool evaluate(const struct recipe *recipe, const struct unwind_state *state, u64 cfa,
		     u64 *result)
{
	u64 operands[OPERANDS_MAX + 1] = {}, *top = operands;

	for (const Dwarf_Op *op = recipe->expression; op < recipe->expression + recipe->length;
	     op++) {
		bool is_valid = true;

		if (top == operands + OPERANDS_MAX)
			return false;
		if (op->atom == DW_OP_call_frame_cfa) {
			*++top = cfa;
		} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
			*++top = op->atom - DW_OP_lit0;
		} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
			*++top = op->number;
		} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			is_valid = read_register(state, op->atom - DW_OP_breg0, ++top);
			*top += op->number;
		} else if (op->atom == DW_OP_plus_uconst) {
			*top += op->number;
		} else if (op->atom == DW_OP_deref) {
			is_valid = read_stack(state, *top, top);
		} else if (op->atom == DW_OP_drop) {
			is_valid = top-- > operands;
		} else {
			is_valid = top > operands + 1 && combine(op->atom, top - 1, *top);
			top -= is_valid;
		}
		if (!is_valid)
			return false;
	}
	*result = *top;
	return top > operands;
}

static inline bool compute(const struct recipe *recipe, const struct unwind_state *state, u64 cfa,
			   u64 *value)
{
	if (unlikely(recipe->expression))
		return evaluate(recipe, state, cfa, value);
	*value = cfa;
	if (recipe->base != CFA && !read_register(state, recipe->base, value))
		return false;
	*value += recipe->offset;
	return true;
}

static bool find_cfa(const struct rule *rule, const struct unwind_state *state, u64 *cfa)
{
	if (likely(compute(&rule->cfa, state, 0, cfa)))
		return true;
	/*
	 * With the stack pointer lost, the frame pointer still points to where its own was saved.
	 */
	for (const struct recipe *change = rule->changes; change < rule->changes + rule->count;
	     change++) {
		if (state->machine->link && change->target == state->machine->fp &&
		    change->base == CFA && read_register(state, change->target, cfa)) {
			*cfa -= change->offset;
			return true;
		}
	}
	return false;
}

bool rule_is_guess(const struct rule *rule)
{
	return rule->is_guess;
}

bool rule_is_outermost(const struct rule *rule, const struct unwind_state *state)
{
	u64 result;

	return rule->is_outermost ||
	       (rule->follows_clone && read_register(state, 0, &result) && !result);
}

bool rule_apply(const struct rule *rule, struct unwind_state *state)
{
	const struct machine *machine = state->machine;
	u64 cfa, values[REGISTERS_MAX], found = 0, lost = 0;
	u64 sp = state->registers[machine->sp], pc = state->registers[machine->pc];

	if (rule_is_outermost(rule, state) || !find_cfa(rule, state, &cfa))
		return false;
	for (u32 i = 0; i < rule->count; i++) {
		const struct recipe *change = &rule->changes[i];
		u64 *value = &values[change->target], bit = 1ULL << change->target;

		if (!compute(change, state, cfa, value))
			lost |= bit;
		else if (!change->is_stored || read_stack(state, *value, value))
			found |= bit;
		/* Epilogues leave the rule of a popped register as it was, below the stack. */
		else if (*value >= sp || change->target == rule->return_register)
			lost |= bit;
	}
	state->registers[machine->sp] = cfa;
	state->known = (state->known | 1ULL << machine->sp | found) & ~lost;
	state->known &= ~((u64)rule->loses_sp << machine->sp);
	for (; found; found &= found - 1)
		state->registers[__builtin_ctzll(found)] = values[__builtin_ctzll(found)];
	if (!read_register(state, rule->return_register, &state->registers[machine->pc]))
		return false;
	state->registers[machine->pc] &= machine->address_mask;
	state->is_return = !rule->is_signal;
	/* A handler may run on a stack of its own. Any other step must get somewhere. */
	return rule->is_signal || state->registers[machine->sp] > sp ||
	       (state->registers[machine->sp] == sp && state->registers[machine->pc] != pc);
}
