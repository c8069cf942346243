/*
 * Where the text of `weir trace` goes. A slow reader holds it up, so that the rings count what is
 * lost, but never for long once the user has asked to stop.
 */
#pragma once

#include "base/buffer.h"
#include "base/output.h"
#include "perfdata/destination.h"

struct trace_stream {
	struct buffer text; /* not written yet */
	struct destination destination;
	struct output output;
	bool is_terminal;
	bool is_closed; /* nobody reads it any more */
};

/* PATH is a file, "-", or NULL for FALLBACK, which is borrowed. Deinit it in any case. */
struct error *trace_stream_init(struct trace_stream *stream, const char *path, int fallback);
void trace_stream_deinit(struct trace_stream *stream);

/* Only now does a file take the place of an older one. */
struct error *trace_stream_begin(struct trace_stream *stream);
/* Empties `text`. A closed pipe is no error. */
struct error *trace_stream_flush(struct trace_stream *stream);
