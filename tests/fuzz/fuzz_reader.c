/* Any bytes as a recording, with every field of every sample printed. */
#include "recording.h"

#include "output/value.h"
#include "perfdata/reader.h"

static struct error *use_event(struct sink *sink, const struct event *event)
{
	/* The copy reads all that the event points to. */
	AUTO_FREE struct event *copy = event_copy(event, xmalloc(event_copy_size(event)));
	SCOPED(buffer_deinit) struct buffer out = {};

	if (copy->kind != EVENT_SAMPLE || !copy->stream->format)
		return NULL;
	fields_add_text(&out, copy->stream->format, copy->sample.raw);
	fields_add_json(&(struct json){&out}, NULL, copy->stream->format, copy->sample.raw);
	return NULL;
}

static struct error *replay(int fd)
{
	static const struct sink_ops ops = {.event = use_event};
	AUTO(reader_free) struct reader *reader = NULL;

	TRY(reader_open_descriptor(fd, "the input", &reader));
	return reader_replay(reader, &(struct sink){&ops});
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_CLOSE int fd = file_holding(data, size);

	error_free(replay(fd));
	return 0;
}
