#include "base/file.h"

#include "base/output.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct error *file_open_regular(const char *path, int *fd)
{
	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || fstat(handle, &status))
		return error_errno(errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_new("%s is not a regular file", path);

	/* Going through the handle opens the very file that was checked. */
	AUTO_FREE char *checked = xasprintf("/proc/self/fd/%d", handle);

	*fd = open(checked, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? error_errno(errno, "cannot open %s", path) : NULL;
}

struct error *file_read_fd(int fd, const char *name, size_t limit, struct buffer *contents)
{
	for (size_t total = 0; total <= limit;) {
		size_t step = MIN(MAX(total, 4 * KIB), MIB);
		ssize_t got = read(fd, buffer_room(contents, step), step);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return got ? error_errno(errno, "cannot read %s", name) : NULL;
		contents->size += got;
		total += got;
	}
	return error_new("%s is larger than the limit of %s", name, show_size(limit).text);
}

struct error *file_read(const char *path, size_t limit, struct buffer *contents)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);
	return file_read_fd(fd, path, limit, contents);
}

char *file_read_text(const char *path_format, ...)
{
	SCOPED(buffer_deinit) struct buffer contents = {};
	va_list arguments;

	va_start(arguments, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, arguments);
	va_end(arguments);

	AUTO(error_free) struct error *error = file_read(path, 64 * MIB, &contents);

	if (error) {
		errno = error->number ?: EFBIG;
		return NULL;
	}
	if (contents.size && contents.data[contents.size - 1] == '\n')
		contents.size--;
	return buffer_take(&contents);
}

struct error *file_write_all(int fd, const char *name, const void *data, size_t size)
{
	return output_write(&(struct output){fd, name}, data, size);
}

/* 0, or why PATH cannot be run. */
static int refusal_to_run(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno == EACCES ? EACCES : ENOENT;
	return S_ISREG(status.st_mode) && !access(path, X_OK) ? 0 : EACCES;
}

char *file_find_program(const char *name)
{
	if (!*name || strchr(name, '/')) {
		errno = refusal_to_run(name);
		return errno ? NULL : xstrdup(name);
	}

	AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
	int reason = ENOENT;

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);

		if (!refusal_to_run(path))
			return TAKE(path);
		if (!access(path, F_OK))
			reason = EACCES;
	}
	errno = reason;
	return NULL;
}
