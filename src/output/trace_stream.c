#include "output/trace_stream.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/signals.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#define PATIENCE_AFTER_STOP (300 * MILLISECOND)
#define POLL_MS 50

struct error *trace_stream_init(struct trace_stream *stream, const char *path, int fallback)
{
	struct stat status;

	*stream = (struct trace_stream){.name = path, .fd = -1};
	if (!path || text_is(path, "-")) {
		stream->fd = path ? STDOUT_FILENO : fallback;
		stream->name = stream->fd == STDOUT_FILENO ? "standard output" : "standard error";
	} else {
		TRY(destination_init(&stream->destination, path));
		TRY(destination_open_draft(&stream->destination, &stream->fd));
	}
	stream->is_file = !fstat(stream->fd, &status) && S_ISREG(status.st_mode);
	return NULL;
}

void trace_stream_deinit(struct trace_stream *stream)
{
	if (stream->destination.path) {
		cleanup_descriptor(&stream->fd);
		destination_deinit(&stream->destination);
	}
	buffer_deinit(&stream->text);
}

struct error *trace_stream_begin(struct trace_stream *stream)
{
	return destination_publish(&stream->destination, false);
}

static bool await_room(const struct trace_stream *stream)
{
	return poll(&(struct pollfd){stream->fd, POLLOUT}, 1, POLL_MS) > 0;
}

/* How much of the SIZE bytes at TEXT to write next. After a stop, only what cannot block. */
static size_t next_portion(struct trace_stream *stream, const char *text, size_t size)
{
	if (stream->is_file || !signals_stop_request())
		return size;
	stream->deadline = stream->deadline ?: clock_now() + PATIENCE_AFTER_STOP;
	stream->is_abandoned = stream->is_closed = clock_now() >= stream->deadline;
	if (stream->is_abandoned || !await_room(stream))
		return 0;

	size_t portion = MIN(size, PIPE_BUF);
	const char *line_end = memrchr(text, '\n', portion);

	return line_end ? (size_t)(line_end + 1 - text) : portion;
}

struct error *trace_stream_flush(struct trace_stream *stream)
{
	const char *text = stream->text.data;
	size_t left = stream->text.size;

	stream->text.size = 0;
	while (left && !stream->is_closed) {
		size_t portion = next_portion(stream, text, left);
		ssize_t written = portion ? write(stream->fd, text, portion) : 0;

		if (written >= 0) {
			text += written;
			left -= written;
		} else if (errno == EAGAIN) {
			await_room(stream);
		} else if (errno != EINTR) {
			stream->is_closed = true;
			return errno == EPIPE ? NULL
					      : error_errno(errno, "cannot write %s", stream->name);
		}
	}
	return NULL;
}
