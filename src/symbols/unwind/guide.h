/* How whoever knows a language's runtime takes part in unwinding the stacks of its processes. */
#pragma once

#include "event/event.h"
#include "event/truncation.h"
#include "symbols/unwind/cfi.h"

#define WALK_FRAMES_MAX 1024

/* The user frames of one sample so far, innermost first. */
struct stack_walk {
	size_t count;
	enum truncation cut;		     /* why it ends before the first frame, if it does */
	u64 words[WALK_FRAMES_MAX];	     /* addresses and typed frames */
	u64 stack_pointers[WALK_FRAMES_MAX]; /* where each frame's memory starts; 0 if unknown */
};

/* A frame that finds no room is left out. */
static inline void stack_walk_add(struct stack_walk *walk, u64 word, u64 stack_pointer)
{
	if (walk->count == WALK_FRAMES_MAX)
		return;
	walk->words[walk->count] = word;
	walk->stack_pointers[walk->count++] = stack_pointer;
}

/* Puts WORD before the frame numbered AT. A full walk loses its last. */
static inline void stack_walk_insert(struct stack_walk *walk, size_t at, u64 word)
{
	if (at == WALK_FRAMES_MAX)
		return;
	walk->count += walk->count < WALK_FRAMES_MAX;
	for (size_t i = walk->count - 1; i > at; i--) {
		walk->words[i] = walk->words[i - 1];
		walk->stack_pointers[i] = walk->stack_pointers[i - 1];
	}
	walk->words[at] = word;
	walk->stack_pointers[at] = 0;
}

enum unwind_step {
	STEP_NATIVE, /* the state is untouched, and the unwinder's own rules apply */
	STEP_TAKEN,  /* the frame was added, as any number of words; the state is its caller's */
	STEP_STUCK,  /* the caller cannot be found, so the walk is cut after what was added */
	STEP_DONE,   /* what was added is the first frame of its thread */
};

struct unwind_guide {
	/* Called for each sample with a user stack. If it returns false, the other two are not. */
	bool (*begin)(struct unwind_guide *guide, const struct event *event);
	/* Is offered each frame of a copied stack before the unwinder's own rules are. */
	enum unwind_step (*step)(struct unwind_guide *guide, struct unwind_state *state,
				 struct stack_walk *walk);
	/* May change the finished walk, which without a copy holds the kernel's chain. */
	void (*finish)(struct unwind_guide *guide, struct stack_walk *walk);
};
