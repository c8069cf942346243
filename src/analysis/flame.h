/* Merges stacks into the call tree that a flame graph draws, of a bounded size. */
#pragma once

#include "analysis/lexicon.h"

#define FLAME_VALUES 2

struct flame_stack {
	u32 stack;
	double values[FLAME_VALUES]; /* of two profiles that are compared, or the first alone */
	u32 node; /* set by the merge: its innermost, counted from 1; 0 if none was kept */
};

struct flame_node {
	u32 depth; /* 0 for an outermost function */
	u32 function;
	double values[FLAME_VALUES]; /* with all that it called */
};

typedef VECTOR(struct flame_stack) flame_stacks;
typedef VECTOR(struct flame_node) flame_nodes;

/*
 * At most LIMIT nodes, each before its children. The narrowest are left out, and their values stay
 * in their callers'. STACKS are sorted on the way.
 */
flame_nodes flame_merge(const struct lexicon *lexicon, flame_stacks *stacks, size_t limit);
