/* A sink that gathers all that a report or an export needs: profiles and a timeline. */
#pragma once

#include "analysis/mechanism.h"
#include "analysis/profile.h"
#include "analysis/timeline.h"

struct analysis_options {
	struct symbolizer_options symbols;
	bool needs_timeline; /* even without windows */
	/* The one stream that ticks come from; NULL for the sampler with its baseline twin. */
	const struct stream *ticks;
};

struct analysis {
	struct sink sink;
	struct analysis_options options;
	const struct recording *recording;
	struct window_streams streams;
	const struct stream *sampler; /* or NULL */
	struct symbolizer *symbolizer;

	/* Complete when the sink has ended. */
	struct lexicon lexicon;
	VECTOR(struct profile) profiles; /* one for each stream, by its index */
	struct timeline timeline;
	struct stack_signs *readings; /* with a timeline, one for each stack */
	struct index_range range;     /* from the first sample to the last */
	u64 samples;
	u64 lost; /* of all streams, and of none */
};

/* Freed as its sink, before the recording is. */
struct analysis *analysis_new(const struct analysis_options *options);

/* Whether blocked and runnable time was recorded. */
bool analysis_has_waits(const struct analysis *analysis);

/* The CPU time that a tick stands for; 0 if its sampler counts something else at no set rate. */
u64 tick_time(const struct analysis *analysis, const struct tick *tick);
/* The same of all a track's ticks in RANGE. */
u64 ticks_time(const struct analysis *analysis, const struct track *track,
	       struct index_range range);
