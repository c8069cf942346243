/*
 * One step of unwinding: from a frame's registers to its caller's, by the call frame information.
 */
#pragma once

#include "base/intern.h"
#include "symbols/elf/file.h"
#include "symbols/unwind/machine.h"

struct unwind_state {
	const struct machine *machine;
	u64 registers[REGISTERS_MAX];
	u64 known;	/* a bit for each */
	bool is_return; /* the pc follows a call, and is not where the thread was interrupted */
	u64 stack_start;
	struct bytes stack;
};

void unwind_state_init(struct unwind_state *state, const struct machine *machine,
		       const struct user_state *user);

/* How to leave the frame of one instruction. */
struct rule;

/* NULL if TABLE, which may be NULL, has none. Equal rules share one copy in STORE. */
const struct rule *rule_from_table(Dwarf_CFI *table, u64 address, const struct machine *machine,
				   struct interner *store);
/* For code that has a frame pointer. */
const struct rule *rule_for_frame_pointer(const struct machine *machine, struct interner *store);
/* For code without a frame, that has pushed so many words since it was called. */
const struct rule *rule_for_no_frame(const struct machine *machine, u32 pushed,
				     struct interner *store);
/* For Go code that has moved the stack pointer by SIZE since it was called. */
const struct rule *rule_for_go_frame(const struct machine *machine, u32 size, bool is_outermost,
				     struct interner *store);
/* For x86 code just after a clone, where the new thread, whose result is 0, has no caller. */
const struct rule *rule_after_clone(const struct machine *machine, struct interner *store);
/* For the code that a signal handler returns to. */
const struct rule *rule_for_signal_frame(const struct machine *machine, struct interner *store);

/* Whether it only supposes that there is a frame pointer. */
bool rule_is_guess(const struct rule *rule);
/* Whether STATE is the first frame of its thread. */
bool rule_is_outermost(const struct rule *rule, const struct unwind_state *state);

/* Moves STATE to the caller. False at the outermost frame, and where the copy of the stack ends. */
bool rule_apply(const struct rule *rule, struct unwind_state *state);
