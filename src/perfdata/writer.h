/* A sink that writes perf.data: one file, a stream, or a file for each epoch. */
#pragma once

#include "perfdata/stored.h"

/* Zeroed, they ask for one plain perf.data. */
struct writer_options {
	const char *path;      /* "-" is standard output */
	u32 compression_level; /* of zstd */
	u64 max_size;	       /* of all parts together; then the sink is full */
	struct switching switching;
	u64 max_parts; /* older ones are removed */
};

/* Fails if the output cannot be written. An existing file is not touched until the sink begins. */
struct error *writer_new(const struct writer_options *options, struct sink **writer);

/* Bytes written so far. */
u64 writer_size(const struct sink *writer);
/* What to call the output in a message. */
const char *writer_name(const struct sink *writer);

/* As opposed to a stream. */
bool writer_makes_files(const struct sink *writer);
/* The file that it has finished last, which the caller then owns; or NULL. */
struct stored_part *writer_take_part(struct sink *writer);
