/* A chain in plain words, and what to do about it. */
#pragma once

#include "analysis/suspects.h"
#include "output/report/prose.h"

/* "waiting for a lock in `lookup`, held by thread `reloader`, which was in `reload`" */
void story_add_suspect(struct buffer *out, const struct lexicon *lexicon,
		       const struct suspect *suspect);
/* "waiting for a lock in `lookup`" */
void story_add_step(struct buffer *out, const struct lexicon *lexicon,
		    const struct chain_step *step);
/* "waiting in read under fetch" */
void story_add_activity(struct buffer *out, const struct lexicon *lexicon, enum thread_state state,
			u32 stack, u32 function);
/* "thread compactor", "a timer" */
void story_add_holder(struct buffer *out, const struct lexicon *lexicon,
		      const struct holder *holder);
/* "127.0.0.1:8080" */
void story_add_address(struct buffer *out, const struct kept_socket_wait *socket);

/* One sentence. */
void advice_add(struct buffer *out, const struct analysis *analysis, const struct suspect *suspect);
/* Whether it has no name but could be given one; and the sentence that says how. */
bool function_lacks_name(const struct function *function);
void advice_add_for_name(struct buffer *out, const struct function *function);
