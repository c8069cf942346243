/*
 * Wrapping a scriptlet's program for one site:
 *
 *	save the context; leave unless in scope; apply --filter; fetch a classic section's arguments
 *	the program's own function, with each stub expanded and each exit aimed at the next line
 *	record the hit if it returned nonzero; return what leaves others undisturbed
 *	the functions that it calls, with their stubs expanded
 *
 * The slots lie at the top of a frame, so the frame of a function that needs them is moved down.
 * A context that weir imitates lies above them.
 */
#pragma once

#include "codegen/stubs.h"

struct call_chain;

enum wrap_role {
	WRAP_ATTACHED,
	WRAP_CONTINUATION, /* a tail call's target: the checks have been made, the verdict is its
			      own */
	WRAP_BARE,	   /* it returns to a function of the caller, or is only loaded */
};

struct wrapping {
	struct expansion expansion; /* all but its last two members */
	enum wrap_role role;
	const struct terms *terms;
	const char *filter; /* or NULL */
	bool is_classic;
	bool has_sample_buffer;
	bool imitates_registers; /* see emit_imitated_registers() */

	/*
	 * Gives the program array, filled with targets in ROLE, that stands for MAP at this site.
	 */
	struct error *(*program_array)(const struct wrapping *wrapping, u32 map,
				       enum wrap_role role, int *fd);
	struct call_chain *chain; /* for that function */
};

/* What the verifier said, and of which of the routine's instructions. */
struct refusal {
	char *log;
	VECTOR(u32) origins; /* for each instruction of the wrapped program */

	/* In place of a log: it would let a loop run until a time limit. */
	bool has_timed_loop;
	u32 loop_position;
};

void refusal_deinit(struct refusal *refusal);

/* If the verifier refuses the program, REFUSAL gets a log. */
struct error *wrap_load(struct runtime *runtime, const struct site *site,
			const struct wrapping *wrapping, int *fd, struct refusal *refusal);
