#include "symbols/jit_map.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "kernel/procfs.h"
#include "symbols/file_cache.h"

#include <errno.h>
#include <sys/stat.h>

#define JIT_MAP_MAX (256 * MIB)

void jit_map_deinit(struct jit_map *map)
{
	ranges_deinit(&map->code);
}

/* The id that the process knows itself by, or 0 if it has gone. */
static u32 innermost_pid(u32 pid)
{
	AUTO_FREE char *status = file_read_text("/proc/%u/status", pid);
	char *ids = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (!ids)
		return 0;
	*strchrnul(++ids, '\n') = '\0';
	return strtoul(strrchr(ids, '\t'), NULL, 10);
}

static struct error *open_map(const char *path, int *fd)
{
	struct stat named, opened;

	TRY(file_open_regular(path, fd));
	/* Anyone can put a link into /tmp, and have root read whatever it points to. */
	if (lstat(path, &named) || fstat(*fd, &opened) || named.st_ino != opened.st_ino ||
	    named.st_dev != opened.st_dev)
		return error_new("%s is a symbolic link", path);
	if ((u64)opened.st_size > JIT_MAP_MAX)
		return error_new("%s is larger than the limit of %s", path,
				 show_size(JIT_MAP_MAX).text);
	return NULL;
}

int jit_map_open_contained(u32 pid)
{
	AUTO_FREE char *inside = xasprintf("/proc/%u/root" JIT_MAP_PATH, procfs_living_thread(pid),
					   innermost_pid(pid));
	AUTO_FREE char *outside = xasprintf(JIT_MAP_PATH, pid);
	AUTO_CLOSE int fd = -1;
	AUTO(error_free) struct error *error = open_map(inside, &fd);
	struct stat theirs, ours;

	if (error || fstat(fd, &theirs) ||
	    (!stat(outside, &ours) && ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev))
		return -1;
	return TAKE_FD(fd);
}

static void add_line(struct jit_map *map, struct interner *names, char *line)
{
	u64 start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

	if (*line != ' ' && *line != '\t')
		return;
	line += strspn(line, " \t");
	*strchrnul(line, '\r') = '\0';
	if (*line)
		ranges_put(&map->code, (struct range){start, start + size, start,
						      .name = intern_text(names, line)});
}

static struct error *read_more(const struct jit_map *map, const struct recording *recording,
			       struct buffer *text)
{
	AUTO_FREE char *path = file_cache_find(file_cache_jit_name(recording, map->pid));
	AUTO_CLOSE int fd = path ? -1 : jit_map_open_contained(map->pid);

	path = path ?: xasprintf(JIT_MAP_PATH, map->pid);
	if (fd < 0)
		TRY(open_map(path, &fd));
	if (lseek(fd, map->bytes_read, SEEK_SET) < 0)
		return error_errno(errno, "cannot read %s", path);
	return file_read_fd(fd, path, JIT_MAP_MAX, text);
}

void jit_map_update(struct jit_map *map, const struct objects *objects, struct interner *names)
{
	u64 now = clock_now();

	/* An event in the future is one from before a reboot. */
	if (map->is_refused ||
	    (map->read_at && (map->read_at > objects->now || objects->now > now)))
		return;

	SCOPED(buffer_deinit) struct buffer text = {};
	AUTO(error_free) struct error *error = read_more(map, objects->recording, &text);

	map->read_at = now;
	map->is_refused = error && error->number != ENOENT;
	if (map->is_refused)
		log_warning("no names for the generated code of process %u: %s", map->pid,
			    error->message);
	/* A line without its end is still being written. */
	for (char *line = text.data, *end;
	     !error && (end = memchr(line, '\n', text.data + text.size - line)); line = end + 1) {
		*end = '\0';
		add_line(map, names, line);
		map->bytes_read += end + 1 - line;
	}
}
