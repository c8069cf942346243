/*
 * A BPF program under construction, for one site.
 *
 * Code that may be spliced into a scriptlet, which is all of codegen/ unless it says otherwise,
 * uses R0 to R5 and the four named slots, and leaves R6 to R9 alone. Any function here may clobber
 * R0 to R5 and SLOT_SCRATCH, unless it names fewer. It reads no register but those that its
 * parameters name, and leaves a result in R0 or in one that they name. A stub's expander gets R1 to
 * R5 as a helper would. Four slots are the 32 bytes of stack that a scriptlet gives up.
 *
 * Emitting cannot fail: the first fault is kept and program_load() returns it.
 */
#pragma once

#include "probe/site.h"
#include "runtime/runtime.h"

struct bpf_prog_load_opts;

/* Eight bytes of stack. The verifier remembers the type and bounds of what is saved in one. */
enum slot {
	SLOT_CONTEXT,
	SLOT_RECORD,   /* the open record */
	SLOT_ARGUMENT, /* for the caller: nothing that it calls touches it */
	SLOT_SCRATCH,
	SLOT_FIRST_FREE,
};

struct program {
	struct runtime *runtime;
	const struct site *site;

	VECTOR(struct bpf_insn) code;
	VECTOR(struct label_state) labels;
	VECTOR(struct label_use) label_uses;
	VECTOR(u32) callee_calls; /* their positions */
	bool unreachable; /* what is emitted now is dropped, as the verifier would refuse it */

	u32 slot_count;
	u32 above_slots;      /* bytes at the top of the current function's frame */
	bool is_crowded;      /* with so many records that their stacks must do without languages */
	bool has_context;     /* SLOT_CONTEXT is set; without it a record gets no ip and no stack */
	bool may_be_imitated; /* SLOT_CONTEXT is what a scriptlet passed on */
	struct error *fault;
};

/* An empty program. SITE and RUNTIME are borrowed. */
struct program *program_new(struct runtime *runtime, const struct site *site);
void program_free(struct program *program);
DEFINE_AUTO(struct program *, program_free)

/* Keeps FAULT, which may be NULL, unless there is an earlier one. */
void program_fail(struct program *program, struct error *fault);

/* The offset of a member of a kernel struct; a missing one is a fault. */
s32 program_offset(struct program *program, const char *structure, const char *member);

/* COUNT more slots in a row. The result is the one at the lowest address. */
enum slot program_add_slots(struct program *program, u32 count);

/* The start of every program: saves the context. */
void emit_entry(struct program *program);
/* The last: returns the value that leaves other users of the site undisturbed. */
void emit_return(struct program *program);

/*
 * Resolves the labels and loads the program. EXTRA may add BTF and flags, or be NULL. If the
 * verifier refuses, its log goes to *LOG, unless LOG is NULL, when it goes into the error.
 */
struct error *program_load(struct program *program, const char *name,
			   const struct bpf_prog_load_opts *extra, int *fd, char **log);
