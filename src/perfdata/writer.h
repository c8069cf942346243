/* A sink that writes perf.data: one file, a stream, or a series of files that each stand alone. */
#pragma once

#include "event/sink.h"

/* Zeroed, they ask for one plain perf.data. */
struct writer_options {
	const char *path;      /* "-" is standard output */
	u32 compression_level; /* of zstd */
	u64 max_size;	       /* of all parts together; then the sink is full */
	struct switching {     /* when the next part begins */
		u64 size;
		u64 interval;
		bool on_trigger;
	} switching;
	u64 max_parts; /* older ones are removed */
};

/* Fails if the output cannot be written. An existing file is not touched until the sink begins. */
struct error *writer_new(const struct writer_options *options, struct sink **writer);

/* Bytes written so far. */
u64 writer_size(const struct sink *writer);
/* What to call the output in a message. */
const char *writer_name(const struct sink *writer);

/* Whether the stages from SINK on end in a writer of a single regular file that has all it got. */
bool writer_can_rewrite(struct sink *sink);
/* Once such a writer has ended, replays its file into READER. */
struct error *writer_reread(struct sink *sink, struct sink *reader);
/*
 * Once such a writer has ended, replays its file through STAGE, whose `next` this sets, into a new
 * file that takes the old one's place. The stage gets a recording and streams of its own, with the
 * same names. On failure the old file stays.
 */
struct error *writer_rewrite(struct sink *sink, struct sink *stage);
