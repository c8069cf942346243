/* Follows a wait to its root: who ended it, what that one was doing meanwhile, and so on. */
#pragma once

#include "analysis/inquiry.h"
#include "analysis/naming.h"

/* Fewer than this name a function by chance. */
#define TELLING_SAMPLES 3

#define CHAIN_STEPS 12
#define STEP_SHARES 4

struct chain_step {
	struct span span; /* the longest of those that it stands for */
	u64 time;	  /* of all, for each window */
	u32 function;	  /* or NO_FUNCTION */
	bool is_retried;
	const char *label; /* of the request that its thread was mostly serving, or NULL */

	/* Who mostly ended the waits, or had the CPU, and for what share of their time. */
	struct holder holder;
	double holder_share;

	/* Each the largest first, and a share of 0 where there are no more. */
	struct holder_share holders[STEP_SHARES];
	struct {
		const char *label;
		double share;
	} ahead[STEP_SHARES]; /* of a queue */
	bool is_crowd;	      /* no one thing ahead in that queue is to blame */
	bool is_alone;	      /* nor is any other request known to have been there */
};

/* From the window to the root. */
struct step_chain {
	size_t count;
	struct chain_step steps[CHAIN_STEPS];
};

/*
 * Explains SPANS, which are of one kind and take TIME of each window. FUNCTION and STACK are what
 * the first step is to show. Threads of one name count as one, since a pool takes turns.
 */
void chain_explain(struct step_chain *chain, const struct analysis *analysis,
		   const span_vector *spans, u32 function, u32 stack, u64 time);

/* Its first step that is not a queue, or its last. */
const struct chain_step *chain_own_step(const struct step_chain *chain);
/* The step after STEP, or NULL. */
const struct chain_step *chain_next(const struct step_chain *chain, const struct chain_step *step);
/* The last of the waits that tasks passed on to each other from that step on. */
const struct chain_step *chain_last_wait(const struct step_chain *chain);

/* Whether the thread was taking up one request after another throughout RANGE. */
bool queue_is_crowd(const struct track *track, struct index_range range);
