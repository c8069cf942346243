#include "perfdata/destination.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MAX_LINKS 40

static struct error *failure(const struct destination *destination, int number)
{
	return error_errno(number, "cannot write %s", destination->path);
}

static bool is_trusted(uid_t owner)
{
	const char *sudoer = geteuid() ? NULL : getenv("SUDO_UID");

	return !owner || owner == geteuid() || (sudoer && owner == strtoul(sudoer, NULL, 10));
}

static bool is_in_proc(int fd)
{
	struct statfs filesystem;

	return !fstatfs(fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC;
}

/* Makes the folder of that NAME the current one. */
static struct error *enter(struct destination *destination, const char *name, int flags)
{
	int folder = openat(destination->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (folder < 0)
		return failure(destination, errno);
	cleanup_descriptor(&destination->folder);
	destination->folder = folder;
	return NULL;
}

/*
 * Reads the link NAME into TARGET, which stays empty if it is none. The links in /proc lead to open
 * files rather than to paths, so they are left to the kernel.
 */
static struct error *read_link(struct destination *destination, const char *name,
			       char target[PATH_MAX])
{
	AUTO_CLOSE int link = openat(destination->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (link < 0 || fstat(link, &status) || !S_ISLNK(status.st_mode))
		return NULL;
	if (!is_trusted(status.st_uid))
		return error_hint(
			error_new("cannot write %s: '%s' is a symbolic link of another user",
				  destination->path, name),
			"remove the link, or give -o the path that you mean");
	if (!is_in_proc(link) && readlinkat(link, "", target, PATH_MAX - 1) < 0)
		return failure(destination, errno);
	return NULL;
}

static int follow_flag(const struct destination *destination)
{
	return is_in_proc(destination->folder) ? 0 : O_NOFOLLOW;
}

/* Walks PATH from the current folder up to its last name. */
static struct error *resolve(struct destination *destination, const char *path, int links)
{
	if (links > MAX_LINKS)
		return failure(destination, ELOOP);
	if (*path == '/')
		TRY(enter(destination, "/", 0));
	for (;;) {
		path += strspn(path, "/");

		AUTO_FREE char *name = xstrndup(path, strcspn(path, "/"));
		char target[PATH_MAX] = "";

		path += strlen(name);
		TRY(read_link(destination, name, target));
		if (*target) {
			AUTO_FREE char *onward = xasprintf("%s%s", target, path);

			return resolve(destination, onward, links + 1);
		}
		if (!*path) {
			destination->name = TAKE(name);
			return *destination->name ? NULL : failure(destination, EISDIR);
		}
		TRY(enter(destination, name, follow_flag(destination)));
	}
}

static struct error *open_stream(struct destination *destination, int fd)
{
	destination->stream = fd;
	return fd < 0 ? failure(destination, errno) : NULL;
}

void destination_discard_draft(struct destination *destination)
{
	AUTO_FREE char *draft = TAKE(destination->draft);

	if (draft)
		unlinkat(destination->folder, draft, 0);
}

static struct error *try_writing(struct destination *destination)
{
	AUTO_FREE char *old = xasprintf("%s.old", destination->name);
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!fstatat(destination->folder, old, &status, AT_SYMLINK_NOFOLLOW) &&
	    S_ISDIR(status.st_mode))
		return error_new("cannot write %s: %s is a directory", destination->path, old);
	TRY(destination_open_draft(destination, &fd));
	destination_discard_draft(destination);
	return file_write_all(fd, destination->path, "", 1);
}

/* Another user's FIFO in a shared folder would hand them the recording. */
static struct error *open_special(struct destination *destination, const struct stat *found)
{
	int flags = O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | follow_flag(destination);
	struct stat opened;

	if (S_ISBLK(found->st_mode))
		return error_new("cannot write %s: it is a block device", destination->path);
	if (S_ISFIFO(found->st_mode) && !is_trusted(found->st_uid))
		return error_new("cannot write %s: it is a FIFO of another user",
				 destination->path);
	TRY(open_stream(destination, openat(destination->folder, destination->name, flags)));
	if (!S_ISLNK(found->st_mode) &&
	    (fstat(destination->stream, &opened) || opened.st_ino != found->st_ino ||
	     opened.st_uid != found->st_uid))
		return error_new("cannot write %s: it was replaced just now", destination->path);
	return NULL;
}

struct error *destination_init(struct destination *destination, const char *path)
{
	bool is_standard = text_is(path, "-");
	struct stat status;

	*destination = (struct destination){.path = xstrdup(is_standard ? "standard output" : path),
					    .stream = -1,
					    .folder = AT_FDCWD};
	if (is_standard)
		return open_stream(destination, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
	if (!*path)
		return error_usage("the name of the output is empty");
	TRY(resolve(destination, path, 0));
	if (fstatat(destination->folder, destination->name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? try_writing(destination) : failure(destination, errno);
	return S_ISREG(status.st_mode) ? try_writing(destination)
				       : open_special(destination, &status);
}

struct error *destination_copy(struct destination *destination, const struct destination *from)
{
	*destination = (struct destination){
		.path = xstrdup(from->path),
		.stream = -1,
		.folder = openat(from->folder, ".", O_PATH | O_DIRECTORY | O_CLOEXEC),
		.name = xstrdup(from->name),
		.published = from->published,
	};
	return destination->folder < 0 ? failure(destination, errno) : NULL;
}

void destination_deinit(struct destination *destination)
{
	destination_discard_draft(destination);
	cleanup_descriptor(&destination->stream);
	cleanup_descriptor(&destination->folder);
	free(destination->path);
	free(destination->name);
}

struct error *destination_open_draft(struct destination *destination, int *fd)
{
	if (destination->stream >= 0) {
		*fd = TAKE_FD(destination->stream);
		return NULL;
	}

	AUTO_FREE char *draft = xasprintf(".weir-%d-%llx", getpid(), clock_now());

	destination_discard_draft(destination);
	*fd = openat(destination->folder, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (*fd < 0)
		return failure(destination, errno);
	destination->draft = TAKE(draft);
	/* The lock tells other runs that the file is still being written. */
	flock(*fd, LOCK_EX | LOCK_NB);
	return NULL;
}

/* 0 if the folder has no such entry. */
static ino_t inode_of(const struct destination *destination, const char *name)
{
	struct stat status;

	return fstatat(destination->folder, name, &status, AT_SYMLINK_NOFOLLOW) ? 0 : status.st_ino;
}

static struct error *move(const struct destination *destination, const char *from, const char *to)
{
	if (renameat(destination->folder, from, destination->folder, to))
		return error_errno(errno, "cannot rename %s to %s", from, to);
	return NULL;
}

static bool is_being_written(const struct destination *destination, const char *name)
{
	AUTO_CLOSE int handle = openat(destination->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", handle);
	AUTO_CLOSE int fd = -1;
	AUTO(error_free) struct error *error = file_open_regular(path, &fd);

	return !error && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

/* An earlier NAME.old is removed, unless a run is still writing it. */
static struct error *keep_as_old(struct destination *destination)
{
	AUTO_FREE char *old = xasprintf("%s.old", destination->name);
	AUTO_FREE char *older = xasprintf("%s.%llu", old, (u64)inode_of(destination, old));

	if (is_being_written(destination, old))
		TRY(move(destination, old, older));
	/* Renaming onto a file would make ext4 write all of the renamed one out first. */
	unlinkat(destination->folder, old, 0);
	return move(destination, destination->name, old);
}

static struct error *put_draft_at(struct destination *destination, const char *name)
{
	ino_t inode = inode_of(destination, destination->draft);

	if (renameat(destination->folder, destination->draft, destination->folder, name))
		return failure(destination, errno);
	destination->published = inode;
	free(TAKE(destination->draft));
	return NULL;
}

struct error *destination_publish(struct destination *destination, bool keep_old)
{
	struct stat status;

	if (!destination->draft)
		return NULL;
	if (keep_old &&
	    !fstatat(destination->folder, destination->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_size)
		TRY(keep_as_old(destination));
	return put_draft_at(destination, destination->name);
}

/* The name that the published file has now, or NULL if it has left the folder. */
static char *find_published(const struct destination *destination)
{
	if (inode_of(destination, destination->name) == destination->published)
		return xstrdup(destination->name);

	AUTO(closedir)
	DIR *folder = fdopendir(openat(destination->folder, ".", O_DIRECTORY | O_CLOEXEC));

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (inode_of(destination, entry->d_name) == destination->published)
			return xstrdup(entry->d_name);
	return NULL;
}

static struct error *moved_away(const struct destination *destination)
{
	return error_new("%s was removed or moved to another folder during the run",
			 destination->path);
}

char *destination_current_path(const struct destination *destination)
{
	AUTO_FREE char *name = destination->published ? find_published(destination) : NULL;
	const char *slash = strrchr(destination->path, '/');

	if (!name || text_is(name, destination->name))
		return xstrdup(destination->path);
	return xasprintf("%.*s%s", slash ? (int)(slash + 1 - destination->path) : 0,
			 destination->path, name);
}

struct error *destination_replace(struct destination *destination)
{
	AUTO_FREE char *name = find_published(destination);

	return name ? put_draft_at(destination, name) : moved_away(destination);
}

static void append(char **text, const char *suffix)
{
	AUTO_FREE char *old = *text;

	*text = xasprintf("%s%s", old, suffix);
}

struct error *destination_set_aside(const struct destination *destination, const char *suffix,
				    struct destination *aside)
{
	AUTO_FREE char *name = find_published(destination);

	TRY(destination_copy(aside, destination));
	append(&aside->name, suffix);
	append(&aside->path, suffix);
	return name ? move(destination, name, aside->name) : moved_away(destination);
}

void destination_remove(struct destination *destination, const char *suffix)
{
	AUTO_FREE char *name = xasprintf("%s%s", destination->name, suffix);

	unlinkat(destination->folder, name, 0);
}
