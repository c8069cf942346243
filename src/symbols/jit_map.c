#include "symbols/jit_map.h"

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"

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

char *jit_map_path(u32 pid)
{
	AUTO_FREE char *inside =
		xasprintf("/proc/%u/root/tmp/perf-%u.map", pid, innermost_pid(pid));

	return access(inside, F_OK) ? xasprintf("/tmp/perf-%u.map", pid) : TAKE(inside);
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
						      (void *)intern_text(names, line)});
}

static struct error *read_more(struct jit_map *map, const char *path, struct buffer *text)
{
	AUTO_CLOSE int fd = -1;
	struct stat status;

	/* Anyone can put a link into /tmp, and have root read whatever it points to. */
	if (!lstat(path, &status) && S_ISLNK(status.st_mode))
		return error_new("%s is a symbolic link", path);
	TRY(file_open_regular(path, &fd));
	if (fstat(fd, &status) || lseek(fd, map->bytes_read, SEEK_SET) < 0)
		return error_errno(errno, "cannot read %s", path);
	if ((u64)status.st_size > JIT_MAP_MAX)
		return error_new("%s is larger than the limit of %s", path,
				 show_size(JIT_MAP_MAX).text);
	return file_read_fd(fd, path, JIT_MAP_MAX, text);
}

void jit_map_update(struct jit_map *map, struct interner *names)
{
	if (map->is_refused)
		return;

	SCOPED(buffer_deinit) struct buffer text = {};
	AUTO_FREE char *path = jit_map_path(map->pid);
	AUTO(error_free) struct error *error = read_more(map, path, &text);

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
