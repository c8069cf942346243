#include "output/trace/stream.h"

#include "base/text.h"

#include <errno.h>

struct error *trace_stream_init(struct trace_stream *stream, const char *path, int fallback)
{
	struct output *output = &stream->output;

	*stream = (struct trace_stream){.output = {-1, path, OUTPUT_BRIEFLY}};
	if (!path || text_is(path, "-")) {
		output->fd = path ? STDOUT_FILENO : fallback;
		output->name = output->fd == STDOUT_FILENO ? "standard output" : "standard error";
	} else {
		TRY(destination_init(&stream->destination, path));
		TRY(destination_open_draft(&stream->destination, &output->fd));
	}
	stream->is_terminal = isatty(output->fd);
	return NULL;
}

void trace_stream_deinit(struct trace_stream *stream)
{
	if (stream->destination.path) {
		cleanup_descriptor(&stream->output.fd);
		destination_deinit(&stream->destination);
	}
	buffer_deinit(&stream->text);
}

struct error *trace_stream_begin(struct trace_stream *stream)
{
	return destination_publish(&stream->destination, false);
}

struct error *trace_stream_flush(struct trace_stream *stream)
{
	size_t size = stream->is_closed ? 0 : stream->text.size;
	AUTO(error_free)
	struct error *error = output_write(&stream->output, stream->text.data, size);

	stream->text.size = 0;
	if (!error)
		return NULL;
	stream->is_closed = true;
	return error->number == EPIPE || stream->output.is_abandoned ? NULL : TAKE(error);
}
