/* A sink that writes perf.data. */
#pragma once

#include "event/sink.h"

struct writer_options {
	const char *path; /* "-" is standard output */
};

/* Fails if the output cannot be written. An existing file is not touched until the sink begins. */
struct error *writer_new(const struct writer_options *options, struct sink **writer);

/* Bytes written so far. */
u64 writer_size(const struct sink *writer);
