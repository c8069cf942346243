/* The sink of `weir trace`. It is full once nobody reads its output. */
#pragma once

#include "event/sink.h"
#include "output/trace/stream.h"
#include "output/trace/text.h"
#include "syscalls/pairs.h"

struct trace_options {
	bool is_json;
	bool has_calls;
	bool has_summary;
	size_t max_frames;
	const struct call_choice *choice; /* NULL for every call */
	enum trace_clock clock;
};

/* STREAM and the choice are borrowed. */
struct sink *trace_view_new(const struct trace_options *options, struct trace_stream *stream);
