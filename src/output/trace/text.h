/*
 * The lines of `weir trace`. A call is one line unless it blocks or another line comes before its
 * return. That goes by the events' times alone, so a replay prints what the live view did.
 */
#pragma once

#include "symbols/symbolizer.h"
#include "syscalls/pairs.h"

enum trace_clock {
	CLOCK_SINCE_START,
	CLOCK_OF_DAY,
	CLOCK_SINCE_EPOCH,
};

struct trace_text_options {
	bool has_colour;
	size_t max_frames;
	const struct call_choice *choice; /* NULL for every call */
	enum trace_clock clock;
};

struct trace_text;

/* All are borrowed. */
struct trace_text *trace_text_new(const struct recording *recording, struct symbolizer *symbolizer,
				  const struct trace_text_options *options, struct buffer *out);
void trace_text_free(struct trace_text *text);

/* Must see every event, after the symbolizer. */
void trace_text_event(struct trace_text *text, const struct event *event);
/* Every event before TIME has come. */
void trace_text_advance(struct trace_text *text, u64 time);
