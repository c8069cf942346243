#include "base/output.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#define POLL_MS 50
#define TERMINAL_ROOM 256 /* what a terminal that polls as writable takes */

static const u64 patience_of[] = {
	[OUTPUT_WHILE_READ] = 3 * SECOND,
	[OUTPUT_BRIEFLY] = 300 * MILLISECOND,
};

static atomic_bool is_hurried;

void output_hurry(void)
{
	is_hurried = true;
}

static bool has_reader(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && !S_ISREG(status.st_mode);
}

static bool await_room(int fd)
{
	return poll(&(struct pollfd){fd, POLLOUT}, 1, POLL_MS) > 0;
}

/* No more than is sure to fit once there is room, and whole lines if there are any. */
static size_t portion_of(int fd, const char *data, size_t size)
{
	size_t room = isatty(fd) ? TERMINAL_ROOM : PIPE_BUF;
	const char *line_end = size > room ? memrchr(data, '\n', room) : NULL;

	return line_end ? (size_t)(line_end + 1 - data) : MIN(size, room);
}

/* Only the time spent here counts against the reader, so one that keeps up gets everything. */
static ssize_t write_warily(struct output *output, const char *data, size_t size)
{
	size_t portion = portion_of(output->fd, data, size);
	u64 start = clock_now();
	ssize_t written = await_room(output->fd) ? write(output->fd, data, portion) : 0;

	if (is_hurried)
		output->waited += clock_now() - start;
	if (written > 0 && output->patience == OUTPUT_WHILE_READ)
		output->waited = 0;
	output->is_abandoned = output->waited >= patience_of[output->patience];
	return written;
}

struct error *output_write(struct output *output, const void *data, size_t size)
{
	for (const char *at = data; size;) {
		if (output->is_abandoned)
			return error_new(
				"stopped while nothing was reading %s, so its end is missing",
				output->name);

		/* No signal would interrupt the write of a helper thread. */
		ssize_t written = (is_hurried || gettid() != getpid()) && has_reader(output->fd)
					  ? write_warily(output, at, size)
					  : write(output->fd, at, size);

		if (written >= 0) {
			at += written;
			size -= written;
		} else if (errno == EAGAIN) {
			await_room(output->fd);
		} else if (errno != EINTR) {
			return error_errno(errno, "cannot write %s", output->name);
		}
	}
	return NULL;
}
