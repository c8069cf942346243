#include "output/trace/stream.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/signals.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#define PATIENCE_AFTER_STOP (300 * MILLISECOND)
#define POLL_MS 50
#define TERMINAL_ROOM 256 /* what one that polls as writable takes */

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
	stream->is_terminal = isatty(stream->fd);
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

/*
 * Writes a few lines at most, which cannot block for long. Only the time spent here counts against
 * the reader, so one that keeps up gets everything.
 */
static ssize_t write_warily(struct trace_stream *stream, const char *text, size_t size)
{
	size_t portion = MIN(size, stream->is_terminal ? TERMINAL_ROOM : PIPE_BUF);
	const char *line_end = memrchr(text, '\n', portion);
	u64 start = clock_now();
	ssize_t written = 0;

	if (await_room(stream))
		written =
			write(stream->fd, text, line_end ? (size_t)(line_end + 1 - text) : portion);
	stream->waited += clock_now() - start;
	stream->is_abandoned = stream->is_closed = stream->waited >= PATIENCE_AFTER_STOP;
	return written;
}

struct error *trace_stream_flush(struct trace_stream *stream)
{
	const char *text = stream->text.data;
	size_t left = stream->text.size;

	stream->text.size = 0;
	while (left && !stream->is_closed) {
		bool is_hurried = !stream->is_file && signals_stop_request();
		ssize_t written = is_hurried ? write_warily(stream, text, left)
					     : write(stream->fd, text, left);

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
