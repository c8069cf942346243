/* Private to probe/: as much of a function's instructions as it takes to place probes in it. */
#pragma once

#include "symbols/elf/file.h"

enum control_flow {
	FLOW_ON,
	FLOW_RETURN,
	FLOW_JUMP,	    /* to `target` */
	FLOW_CALL,	    /* of `target` */
	FLOW_BRANCH,	    /* to `target`, or on */
	FLOW_COMPUTED_EXIT, /* a jump through a pointer that looks like a tail call, not a switch */
	FLOW_ADDRESS,	    /* takes the address `target` */
};

struct instruction {
	u64 address;
	enum control_flow flow;
	u64 target;
	bool is_inert;	  /* it changes nothing but the flags */
	bool is_emulated; /* under a probe, the kernel need not step over it */
};

typedef VECTOR(struct instruction) instruction_vector;

/* Appends all of FUNCTION's instructions, or fails: a probe inside one corrupts the program. */
struct error *code_decode(const struct elf_file *file, const struct symbol *function,
			  instruction_vector *instructions);

/*
 * How many bytes into FUNCTION a probe on its entry had best sit. Stepping over an instruction
 * takes a second trap and triples the cost, so the probe moves to one that the kernel emulates, if
 * every call gets there once with the same registers and stack.
 */
u32 code_entry_skip(const struct elf_file *file, const struct symbol *function);
