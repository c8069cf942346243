#include "symbols/elf/debug_file.h"

#include "base/cursor.h"
#include "base/log.h"
#include "base/text.h"
#include "symbols/elf/debuginfod.h"

#include <lzma.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#define SYSTEM_FOLDER "/usr/lib/debug"
#define EMBEDDED_MAX (256 * MIB)

static struct elf_file *try_open(const char *path)
{
	struct elf_file *file = NULL;

	error_free(elf_file_open(path, &file));
	return file;
}

struct elf_file *elf_file_with_id(const char *path, const struct build_id *id)
{
	AUTO(elf_file_free) struct elf_file *file = path ? try_open(path) : NULL;

	return file && build_id_equal(&file->build_id, id) ? TAKE(file) : NULL;
}

/* The length of a leading /proc/PID/root, or 0. */
static int root_length(const char *path)
{
	int length = 0;

	(void)sscanf(path, "/proc/%*[0-9]/root%n", &length);
	return length;
}

/* Where debug files are installed: the user's folders, the system's, and those of PATH's root. */
static string_vector debug_folders(const char *path)
{
	AUTO_FREE char *listed = xstrdup(getenv("WEIR_DEBUG_PATH"));
	string_vector folders = {};

	for (char *rest = listed, *folder; (folder = strsep(&rest, ":"));)
		if (*folder)
			vector_push(&folders, xstrdup(folder));
	vector_push(&folders, xstrdup(SYSTEM_FOLDER));
	if (root_length(path))
		vector_push(&folders, xasprintf("%.*s" SYSTEM_FOLDER, root_length(path), path));
	return folders;
}

static struct elf_file *installed_by_id(const char *near, const struct build_id *id)
{
	SCOPED(strings_deinit) string_vector folders = debug_folders(near);
	struct build_id_text hex = build_id_show(id);
	struct elf_file *found = NULL;

	for (size_t i = 0; id->size && !found && i < folders.count; i++) {
		AUTO_FREE char *path = xasprintf("%s/.build-id/%.2s/%s.debug", folders.items[i],
						 hex.text, hex.text + 2);

		found = elf_file_with_id(path, id);
	}
	return found;
}

static struct elf_file *served_by_id(const struct build_id *id)
{
	AUTO_FREE char *path = debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, id);

	return elf_file_with_id(path, id);
}

static bool has_checksum(const struct elf_file *file, u32 wanted)
{
	struct stat status;
	u8 block[16 * KIB];
	u32 checksum = 0;

	if (fstat(file->fd, &status) || (u64)status.st_size > ELF_DWARF_MAX)
		return false;
	for (ssize_t at = 0, got; at < status.st_size; at += got) {
		got = pread(file->fd, block, sizeof(block), at);
		if (got <= 0)
			return false;
		checksum = crc32(checksum, block, got);
	}
	return checksum == wanted;
}

static bool is_debug_file_of(const struct elf_file *candidate, const struct elf_file *file,
			     u32 checksum)
{
	if (!file->build_id.size)
		return has_checksum(candidate, checksum);
	/* The link may have the file's own name, and so lead back to it. */
	return build_id_equal(&candidate->build_id, &file->build_id) &&
	       !elf_file_section(candidate, ".gnu_debuglink", NULL);
}

static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 - path : 0;
}

static struct elf_file *linked(const struct elf_file *file)
{
	Elf_Data *link = elf_section_data(elf_file_section(file, ".gnu_debuglink", NULL));

	if (!link)
		return NULL;

	struct cursor cursor = cursor_over(link->d_buf, link->d_size);
	const char *name = cursor_string(&cursor);

	cursor_take(&cursor, cursor.left % sizeof(u32));

	u32 checksum = cursor_read(&cursor, u32);
	SCOPED(strings_deinit) string_vector folders = debug_folders(file->path), paths = {};
	int root = root_length(file->path), folder = folder_length(file->path);

	vector_push(&paths, xasprintf("%.*s%s", folder, file->path, name));
	vector_push(&paths, xasprintf("%.*s.debug/%s", folder, file->path, name));
	vector_each(top, &folders) {
		vector_push(&paths,
			    xasprintf("%s/%.*s%s", *top, folder - root, file->path + root, name));
		vector_push(&paths, xasprintf("%s/%s", *top, name));
	}
	vector_each(path, &paths) {
		AUTO(elf_file_free) struct elf_file *candidate = try_open(*path);

		if (candidate && is_debug_file_of(candidate, file, checksum))
			return TAKE(candidate);
	}
	return NULL;
}

struct elf_file *debug_file_find(const struct elf_file *file)
{
	struct elf_file *found = installed_by_id(file->path, &file->build_id) ?: linked(file);

	if (!found && !file->stays_offline)
		found = served_by_id(&file->build_id);
	if (found)
		log_detail("the debug file of %s is %s", file->path, found->path);
	return found;
}

struct elf_file *debug_file_by_id(const struct build_id *id)
{
	return installed_by_id("", id) ?: served_by_id(id);
}

struct elf_file *debug_file_shared(const struct elf_file *file, const char *path,
				   const struct build_id *id)
{
	int base = *path == '/' ? root_length(file->path) : folder_length(file->path);
	AUTO_FREE char *named = xasprintf("%.*s%s", base, file->path, path);

	return elf_file_with_id(named, id) ?: installed_by_id(file->path, id) ?: served_by_id(id);
}

struct elf_file *debug_file_embedded(const struct elf_file *file)
{
	Elf_Data *packed = elf_section_data(elf_file_section(file, ".gnu_debugdata", NULL));
	SCOPED(buffer_deinit) struct buffer image = {};
	lzma_stream stream = LZMA_STREAM_INIT;
	struct elf_file *embedded = NULL;

	if (!packed)
		return NULL;

	lzma_ret status = lzma_stream_decoder(&stream, EMBEDDED_MAX, 0);

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (status == LZMA_OK && image.size < EMBEDDED_MAX) {
		stream.avail_out = 64 * KIB;
		stream.next_out = (u8 *)buffer_room(&image, stream.avail_out);
		status = lzma_code(&stream, LZMA_FINISH);
		image.size = stream.total_out;
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		error_free(
			elf_file_from_memory(file->path, TAKE(image.data), image.size, &embedded));
	return embedded;
}
