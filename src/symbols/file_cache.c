#include "symbols/file_cache.h"

#include "base/cache.h"
#include "base/units.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define COPY_MAX (512 * MIB)

/*
 * Inodes and process ids mean something only within one recording. That is known by its offset
 * between the clocks, which is measured anew each time, to the nanosecond.
 */
char *file_cache_name(const struct recording *recording, const struct object *object)
{
	if (object->build_id.size)
		return xasprintf("%s.elf", build_id_show(&object->build_id).text);
	return xasprintf("%llx-%llx.elf", recording->wall_clock_offset, object->identity);
}

char *file_cache_jit_name(const struct recording *recording, u32 pid)
{
	return xasprintf("%llx-%u.map", recording->wall_clock_offset, pid);
}

char *file_cache_find(char *name)
{
	AUTO_FREE char *path = cache_path(name);
	AUTO_CLOSE int cache = path && !access(path, F_OK) ? cache_open() : -1;
	AUTO_CLOSE int entry = cache < 0 ? -1 : cache_get(cache, name);

	free(name);
	return entry < 0 ? NULL : TAKE(path);
}

static struct error *copy_file(int to, const void *context)
{
	const int *from = context;
	struct stat status;

	if (fstat(*from, &status))
		return error_errno(errno, "cannot read it");
	if ((u64)status.st_size > COPY_MAX)
		return error_new("it is larger than %s", show_size(COPY_MAX).text);
	for (off_t at = 0; at < status.st_size;) {
		ssize_t sent = sendfile(to, *from, &at, status.st_size - at);

		if (sent <= 0)
			return error_errno(sent ? errno : ENODATA, "cannot copy it");
	}
	return NULL;
}

struct error *file_cache_add(char *name, int fd)
{
	AUTO_FREE char *taken = name;
	AUTO_CLOSE int cache = cache_open();

	if (cache < 0)
		return error_new("there is no cache to copy it to");

	AUTO_CLOSE int entry = cache_get(cache, taken);
	struct stat old, fresh;
	bool is_there = entry >= 0 && !fstat(entry, &old) && !fstat(fd, &fresh) &&
			old.st_size >= fresh.st_size;

	return is_there ? NULL : cache_put(cache, taken, copy_file, &fd);
}

char *perf_cache_path(const struct build_id *id, const char *name)
{
	struct build_id_text hex = build_id_show(id);

	return xasprintf("%s/.debug/.build-id/%.2s/%s/%s", getenv("HOME") ?: "", hex.text,
			 hex.text + 2, name);
}
