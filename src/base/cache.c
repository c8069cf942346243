#include "base/cache.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <time.h>

#define FOLDER "weir"
#define UNUSED_SECONDS_MAX (30 * 24 * 3600)

static char *base_path(void)
{
	const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (chosen && *chosen == '/')
		return xstrdup(chosen);
	return home && *home == '/' ? xasprintf("%s/.cache", home) : NULL;
}

char *cache_path(const char *name)
{
	AUTO_FREE char *base = base_path();

	return base ? xasprintf("%s/" FOLDER "/%s", base, name) : NULL;
}

static bool is_private(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/*
 * Makes a missing folder only in one of our own, so that sudo leaves nothing of root's in a home.
 */
static int open_folder(int parent, const char *name, int flags)
{
	struct stat status;

	if (!fstat(parent, &status) && (status.st_uid == geteuid() || status.st_mode & S_ISVTX))
		mkdirat(parent, name, 0700);
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
}

int cache_open(void)
{
	AUTO_FREE char *path = base_path();

	if (!path)
		return -1;

	AUTO_FREE char *parent_path = xstrdup(path);
	AUTO_CLOSE int parent = open(dirname(parent_path), O_PATH | O_CLOEXEC);
	AUTO_CLOSE int base = open_folder(parent, path, 0);
	AUTO_CLOSE int cache = open_folder(base, FOLDER, O_NOFOLLOW);

	if (cache < 0) {
		log_detail("cannot use the cache %s/" FOLDER, path);
		return -1;
	}
	if (is_private(cache))
		return TAKE_FD(cache);
	log_note("not using the cache %s/" FOLDER ", as somebody else can write to it", path);
	return -1;
}

int cache_get(int cache, const char *name)
{
	AUTO_CLOSE int fd = openat(cache, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || !is_private(fd))
		return -1;
	futimens(fd, NULL);
	return TAKE_FD(fd);
}

static void remove_unused(int cache)
{
	AUTO(closedir) DIR *folder = fdopendir(openat(cache, ".", O_RDONLY | O_CLOEXEC));
	time_t oldest = time(NULL) - UNUSED_SECONDS_MAX;
	struct stat status;

	for (const struct dirent *file; folder && (file = readdir(folder));)
		if (!fstatat(cache, file->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode) && status.st_mtime < oldest)
			unlinkat(cache, file->d_name, 0);
}

struct error *cache_put(int cache, const char *name,
			struct error *(*fill)(int fd, const void *context), const void *context)
{
	AUTO_FREE char *partial = xasprintf("%s.%d", name, getpid());
	AUTO_CLOSE int fd = openat(cache, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_errno(errno, "cannot write to the cache");

	struct error *error = fill(fd, context);

	if (!error && renameat(cache, partial, cache, name))
		error = error_errno(errno, "cannot write to the cache");
	if (error)
		unlinkat(cache, partial, 0);
	remove_unused(cache);
	return error;
}
