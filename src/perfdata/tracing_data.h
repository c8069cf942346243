/* The section of perf.data that holds the text of each tracepoint's format. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "event/recording.h"

/* Appends nothing if no stream has a format. */
void tracing_data_add(struct buffer *out, const struct recording *recording);

/* Gives each tracepoint among the streams its format, and a name unless it has one. */
struct error *tracing_data_parse(struct cursor data, struct recording *recording);
