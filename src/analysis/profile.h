/* Where the samples of one stream fell, and what their fields held. */
#pragma once

#include "analysis/lexicon.h"
#include "analysis/spread.h"
#include "analysis/tally.h"
#include "base/buffer.h"

struct example {
	u32 thread;
	struct buffer raw;
};

/* A sample's weight is its period, so that shares are those of `perf report`. */
struct profile {
	const struct stream *stream;
	u64 lost;
	struct tallies stacks; /* by key_of(thread, stack) */
	VECTOR(struct spread) spreads;
	VECTOR(struct text_spread) texts;
	VECTOR(struct example) examples; /* a few records, at even steps */
	u64 examples_skipped;		 /* between two of those */
};

struct function_use {
	u32 function;
	u64 self_count, self_weight;   /* as the innermost frame */
	u64 total_count, total_weight; /* anywhere in the stack, once however often it recurs */
};

typedef VECTOR(struct function_use) function_uses;

void profile_init(struct profile *profile, const struct stream *stream);
void profile_deinit(struct profile *profile);

void profile_add(struct profile *profile, u32 thread, u32 stack, const struct sample *sample);
/* After the last sample. */
void profile_finish(struct profile *profile);

/* Whether a stream only explains windows and losses, and has no profile worth showing. */
bool stream_is_bookkeeping(const struct stream *stream);
/* What one of its samples is called. */
const char *stream_noun(const struct stream *stream);
/* Whether its samples are times off a CPU, each of its own length. */
bool stream_is_of_intervals(const struct stream *stream);
/* Whether weights are nanoseconds. */
bool stream_counts_time(const struct stream *stream);

/* The profile by stack alone and by thread alone, ranked. The caller owns the result. */
struct tallies profile_stacks(const struct profile *profile);
struct tallies profile_threads(const struct profile *profile);

/* Every function of STACKS, which are keyed by stack, the highest self weight first. */
function_uses functions_of(const struct lexicon *lexicon, const struct tallies *stacks);
void functions_rank_by_total(function_uses *uses);
