/*
 * Numbers the distinct functions, stacks and threads of a recording, so that the rest of the
 * analysis counts and compares small integers. Addresses do not survive this: two stacks are the
 * same if they pass through the same functions.
 */
#pragma once

#include "base/intern.h"
#include "symbols/symbolizer.h"

#define EMPTY_STACK 0
#define NO_FUNCTION ((u32)-1)
#define NO_THREAD ((u32)-1)

/* Whose code a function is, which decides whether it can be blamed. */
enum layer {
	LAYER_PROGRAM,
	LAYER_SYSTEM, /* a language's own library, the loader and the vDSO */
	LAYER_KERNEL,
};

/* With source lines, each line of a function is one of these. */
struct function {
	const char *name;   /* for code without symbols, as in "[nginx+0x4a310]" */
	const char *object; /* "" if unknown */
	const char *source; /* the same */
	u32 line;
	u16 layer;    /* an enum layer */
	u16 is_typed; /* a marker, or a function of a language with an interpreter or a JIT */
};

/* Innermost first. */
struct chain {
	const u32 *functions;
	size_t count;
};

/* A thread that takes another name becomes another of these. */
struct named_thread {
	const char *comm;
	u32 pid;
	u32 tid;
};

struct line_vote {
	u32 line;
	u32 lead;
};

struct lexicon {
	struct interner texts, functions, stacks, threads;
	struct table by_frame;
	VECTOR(u32) scratch;
	VECTOR(struct line_vote) lines; /* by stack */
};

void lexicon_init(struct lexicon *lexicon);
void lexicon_deinit(struct lexicon *lexicon);

/* Frames are remembered by their address in memory, so they must stay there. */
u32 lexicon_add_stack(struct lexicon *lexicon, struct stack stack);
u32 lexicon_add_thread(struct lexicon *lexicon, u32 pid, u32 tid, const char *comm);
/* A lasting copy; equal texts are equal pointers. */
const char *lexicon_add_text(struct lexicon *lexicon, struct bytes text);

const struct function *lexicon_function(const struct lexicon *lexicon, u32 function);
struct chain lexicon_stack(const struct lexicon *lexicon, u32 stack);
bool lexicon_has_function(const struct lexicon *lexicon, const char *name);
const struct named_thread *lexicon_thread(const struct lexicon *lexicon, u32 thread);

static inline size_t lexicon_function_count(const struct lexicon *lexicon)
{
	return lexicon->functions.by_number.count;
}

static inline size_t lexicon_stack_count(const struct lexicon *lexicon)
{
	return lexicon->stacks.by_number.count;
}

/* The line at which FUNCTION mostly was in STACK, if it is that stack's site; else 0. */
u32 lexicon_line(const struct lexicon *lexicon, u32 stack, u32 function);

/* The innermost place of FUNCTION, or the stack's depth if it is not there. */
size_t chain_find(struct chain chain, u32 function);
/* Whether its outermost frame is the mark of a stack that was cut. */
bool chain_is_truncated(const struct lexicon *lexicon, struct chain chain);

/*
 * The place of the innermost function that is the program's own. Failing that, the outermost of
 * the highest layer that there is, since below it are only the details of how it works; but none
 * that merely starts a thread.
 */
size_t chain_site(const struct lexicon *lexicon, struct chain chain);

/* Whether it is the program's own, and has a name. */
bool lexicon_is_blamable(const struct lexicon *lexicon, u32 number);
/*
 * The innermost such function; or else the innermost of a language's packages, or the one at that
 * place. NO_FUNCTION in an empty stack.
 */
u32 lexicon_site(const struct lexicon *lexicon, u32 stack);
/* Whether a caller is as fit to be named as the SITE of its stack, which may have no name. */
bool lexicon_can_replace(const struct lexicon *lexicon, u32 caller, u32 site);
/* The function of a library or of the kernel by which the program was left, or NO_FUNCTION. */
u32 lexicon_exit(const struct lexicon *lexicon, u32 stack);
/* What FUNCTION called last in STACK, or NO_FUNCTION. */
u32 lexicon_callee(const struct lexicon *lexicon, u32 stack, u32 function);
