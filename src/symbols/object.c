#include "symbols/object.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"
#include "kernel/procfs.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/elf/vdso.h"
#include "symbols/file_cache.h"
#include "symbols/kallsyms.h"
#include "symbols/object_names.h"
#include "symbols/unwind/table.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#define DELETED " (deleted)"

void objects_deinit(struct objects *objects)
{
	table_each(entry, &objects->by_identity) {
		struct object *object = entry->value;

		unwind_table_free(object->unwind_table);
		object_names_free(object->names);
		free(object->path);
		free(object);
	}
	table_deinit(&objects->by_identity);
}

static size_t object_memory(const struct object *object)
{
	return unwind_table_memory(object->unwind_table) +
	       elf_file_memory(object->names ? object->names->file : NULL);
}

size_t objects_memory(const struct objects *objects)
{
	size_t memory = 0;

	table_each(entry, &objects->by_identity)
		memory += object_memory(entry->value);
	return memory;
}

static int by_latest_mapping(const void *left, const void *right)
{
	return COMPARE((*(struct object *const *)right)->time,
		       (*(struct object *const *)left)->time);
}

/* The last one kept may overshoot, or a large program would be read anew for each of its runs. */
void objects_unload(struct objects *objects)
{
	SCOPED(vector_deinit) VECTOR(struct object *) unused = {};
	size_t kept = 0;

	table_each(entry, &objects->by_identity) {
		struct object *object = entry->value;

		if (!object->is_in_use && object_memory(object))
			vector_push(&unused, object);
		object->is_in_use = false;
	}
	vector_sort(&unused, by_latest_mapping);
	vector_each(object, &unused) {
		if (kept < UNUSED_OBJECTS_MEMORY) {
			kept += object_memory(*object);
			continue;
		}
		unwind_table_free(TAKE((*object)->unwind_table));
		object_names_free(TAKE((*object)->names));
		objects->unloads++;
	}
}

bool path_is_anonymous(const char *path)
{
	static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage",
						"/SYSV",  "/memfd:",   "/tmp/perf-"};

	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		if (text_after(path, anonymous[i]))
			return true;
	return *path != '/';
}

static enum object_kind kind_of(const struct event *event)
{
	const struct mapping *mapping = &event->mapping;

	if (event->pid == NO_TASK)
		return OBJECT_KERNEL;
	if (text_is(mapping->path, "[vdso]"))
		return OBJECT_VDSO;
	return !mapping->build_id.size && path_is_anonymous(mapping->path) ? OBJECT_ANONYMOUS
									   : OBJECT_FILE;
}

/* perf lists build ids by path, apart from the mappings. Two for one path say nothing. */
static struct build_id listed_id(const struct recording *recording, const char *path)
{
	struct build_id id = {};

	if (text_after(path, KERNEL_OBJECT))
		path = KERNEL_OBJECT;
	vector_each(file, &recording->files) {
		if (!text_is(file->path, path))
			continue;
		if (id.size && !build_id_equal(&id, &file->build_id))
			return (struct build_id){};
		id = file->build_id;
	}
	return id;
}

static u64 identity_of(const struct event *event)
{
	const struct mapping *mapping = &event->mapping;
	u64 parts[] = {
		hash_bytes(mapping->path, strlen(mapping->path)),
		hash_bytes(mapping->build_id.bytes, MIN(mapping->build_id.size, BUILD_ID_MAX)),
		mapping->inode,
		(u64)mapping->major << 32 | mapping->minor,
		kind_of(event),
		/* 32-bit programs have another vDSO under the same name. */
		kind_of(event) == OBJECT_VDSO && mapping->start <= UINT32_MAX,
	};

	return hash_bytes(parts, sizeof(parts));
}

struct object *objects_add(struct objects *objects, const struct event *event, u32 parent_pid)
{
	const struct mapping *mapping = &event->mapping;
	u64 identity = identity_of(event);
	struct object *object = table_get(&objects->by_identity, identity);

	if (!object) {
		object =
			NEW(struct object, .kind = kind_of(event), .path = xstrdup(mapping->path),
			    .build_id = mapping->build_id, .major = mapping->major,
			    .minor = mapping->minor, .inode = mapping->inode, .identity = identity);
		/* In weir's files, a mapping without an id is of a file without one. */
		if (!object->build_id.size &&
		    (!objects->recording->version || object->kind == OBJECT_KERNEL))
			object->build_id = listed_id(objects->recording, object->path);
		table_put(&objects->by_identity, identity, object);
	}
	object->pid = event->pid;
	object->parent_pid = parent_pid;
	object->time = event->time;
	object->start = mapping->start;
	object->size = mapping->size;
	object->file_offset = mapping->file_offset;
	object->protection = mapping->protection;
	object->flags = mapping->flags;
	return object;
}

bool recording_has_this_release(const struct recording *recording)
{
	struct utsname system;

	return !recording->host.release ||
	       (!uname(&system) && text_is(recording->host.release, system.release));
}

bool recording_is_local(const struct recording *recording)
{
	struct utsname system;

	return recording_has_this_release(recording) &&
	       (!recording->host.name ||
		(!uname(&system) && text_is(recording->host.name, system.nodename)));
}

/* A rebuilt file often gets the old one's inode, and then only the time of the change tells. */
static bool is_same_inode(const struct objects *objects, const struct object *object, int fd)
{
	u64 clock_offset = objects->recording->wall_clock_offset;
	struct stat status;

	/* Devices are not compared: on overlayfs and Btrfs, stat() does not tell the mapped one. */
	if (fstat(fd, &status) || status.st_ino != object->inode)
		return false;

	/* Deleting a file counts as a change, though it leaves the contents as they were. */
	struct timespec changed = status.st_nlink ? status.st_ctim : status.st_mtim;

	return !clock_offset || changed.tv_sec * SECOND + changed.tv_nsec <=
					clock_offset + (object->time ?: objects->now);
}

static struct error *check_identity(const struct objects *objects, const struct object *object,
				    const struct elf_file *file)
{
	if (build_id_equal(&file->build_id, &object->build_id))
		return NULL;
	if (object->build_id.size)
		return error_new("the file here has %s%s, but the recorded one had %s",
				 file->build_id.size ? "build id " : "no build id",
				 build_id_show(&file->build_id).text,
				 build_id_show(&object->build_id).text);
	if (object->inode && !is_same_inode(objects, object, file->fd))
		return error_new("no build id was recorded, and the file here is new or changed");
	if (!object->inode && !recording_is_local(objects->recording))
		return error_new("no build id was recorded, and this is another machine");
	return NULL;
}

static struct error *open_candidate(const struct objects *objects, const struct object *object,
				    const char *path, struct elf_file **opened)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;

	TRY(elf_file_open(path, &file));
	TRY(check_identity(objects, object, file));
	*opened = TAKE(file);
	return NULL;
}

/* Where else the file can be. A container outlives most of its processes, so try the parent. */
static string_vector other_places(const struct objects *objects, const struct object *object)
{
	string_vector paths = {};

	/* Reinstalling a package deletes a file and puts the same one back. */
	if (text_ends_with(object->path, DELETED))
		vector_push(&paths, xstrndup(object->path, strlen(object->path) - strlen(DELETED)));
	if (recording_is_local(objects->recording) && (object->build_id.size || object->inode)) {
		u32 task = procfs_living_thread(object->pid);

		vector_push(&paths, xasprintf("/proc/%u/root%s", task, object->path));
		vector_push(&paths, xasprintf("/proc/%u/map_files/%llx-%llx", task, object->start,
					      object->start + object->size));
		vector_push(&paths, xasprintf("/proc/%u/root%s", object->parent_pid, object->path));
	}
	if (object->build_id.size)
		vector_push(&paths, perf_cache_path(&object->build_id, "elf"));
	return paths;
}

static struct error *open_file(const struct objects *objects, const struct object *object,
			       struct elf_file **file)
{
	AUTO(error_free) struct error *error = open_candidate(objects, object, object->path, file);

	if (!error)
		return NULL;

	AUTO_FREE char *copy = file_cache_find(file_cache_name(objects->recording, object));
	AUTO(error_free) struct error *damage = copy ? elf_file_open(copy, file) : NULL;

	if (copy && !damage)
		return NULL;

	SCOPED(strings_deinit) string_vector paths = other_places(objects, object);

	vector_each(path, &paths) {
		AUTO(error_free) struct error *miss = open_candidate(objects, object, *path, file);

		if (!miss)
			return NULL;
	}
	if (error->number && object->build_id.size)
		return error_new("the file with build id %s is not here: %s",
				 build_id_show(&object->build_id).text, strerror(error->number));
	return TAKE(error);
}

static struct error *open_vdso(const struct objects *objects, const struct object *object,
			       struct elf_file **opened)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	AUTO_FREE char *cached = perf_cache_path(&object->build_id, "vdso");

	if (object->start <= UINT32_MAX)
		return error_new("it is that of a 32-bit program");
	TRY(vdso_open(&file));
	if (object->build_id.size ? build_id_equal(&file->build_id, &object->build_id)
				  : recording_has_this_release(objects->recording))
		*opened = TAKE(file);
	else
		*opened = elf_file_with_id(cached, &object->build_id);
	return *opened ? NULL : error_new("it is that of another kernel");
}

struct error *object_open(const struct objects *objects, const struct object *object,
			  struct elf_file **file)
{
	return (object->kind == OBJECT_VDSO ? open_vdso : open_file)(objects, object, file);
}

/*
 * A debug file has the segments' addresses, but not where they lay in the real file. That follows
 * from the mapping if there is one segment of code, and the mapping is all of it.
 */
static bool restore_code_segment(struct elf_file *file, const struct object *object)
{
	GElf_Phdr code = {};
	u64 page = getpagesize();

	vector_each(segment, &file->segments) {
		if (segment->p_flags & PF_X && code.p_memsz)
			return false;
		if (segment->p_flags & PF_X)
			code = *segment;
	}
	if (!code.p_memsz || ROUND_UP(code.p_vaddr % page + code.p_memsz, page) != object->size)
		return false;
	code.p_offset = object->file_offset + code.p_vaddr % page;
	code.p_filesz = code.p_memsz;
	file->segments.count = 0;
	vector_push(&file->segments, code);
	return true;
}

struct elf_file *object_open_substitute(const struct object *object)
{
	AUTO_FREE char *served = debuginfod_fetch(DEBUGINFOD_EXECUTABLE, &object->build_id);
	struct elf_file *whole = elf_file_with_id(served, &object->build_id);

	if (whole)
		return whole;

	AUTO(elf_file_free) struct elf_file *debug = debug_file_by_id(&object->build_id);

	return debug && restore_code_segment(debug, object) ? TAKE(debug) : NULL;
}
