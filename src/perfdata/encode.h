/* Events as the kernel's records, and streams as the attrs that say how to read those. */
#pragma once

#include "event/recording.h"
#include "perfdata/layout.h"

/* Both the id in a stream's records and, if it has a format, the ID of its tracepoint. */
static inline u64 stream_id(const struct stream *stream)
{
	return stream->index + 1;
}

union attr encode_attr(const struct stream *stream);

void encode_sample(struct buffer *out, const struct event *event);
/* Any other event. Its record has to name some stream of the file, which is OWNER. */
void encode_side_event(struct buffer *out, const struct event *event, const struct stream *owner);
