/*
 * What a file says beside its events: the prologue of the pipe form, the trailer of the file form.
 */
#pragma once

#include "base/intern.h"
#include "event/recording.h"
#include "perfdata/layout.h"

/* No compressed record holds more than this, so that each fits whatever it compresses to. */
#define COMPRESSION_STEP 60000

struct description {
	const struct recording *recording;
	u32 compression_level; /* 0 for none */
	struct section data;
	u64 first_sample_time;
	u64 last_sample_time;
	size_t files_described;	     /* of the recording's */
	struct interner known_paths; /* the files in `build_ids` */
	struct buffer build_ids;     /* as records */
};

void description_deinit(struct description *description);

/* Everything before the first event, from the file's first byte. */
void describe_prologue(struct description *description, struct buffer *out);
/* Records for the files that the recording has come to know since the last call. */
void describe_new_files(struct description *description, struct buffer *out);
/* Notes the build id of a mapping for the trailer. */
void describe_mapping(struct description *description, const struct event *event);

/* What follows the data, and the header that makes it count. */
struct file_header describe_trailer(const struct description *description, struct buffer *out);
