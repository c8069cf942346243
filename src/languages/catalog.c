#include "languages/catalog.h"

#include "languages/go/go.h"
#include "languages/java/java.h"
#include "languages/javascript/javascript.h"
#include "languages/python/python.h"

#include <sys/stat.h>

static const struct language *const languages[] = {
	&python_language, &java_language, &go_language, &javascript_language, NULL,
};

const struct language *language_in_file(const struct elf_file *file)
{
	const struct language *const *language = languages;

	while (*language && !(*language)->recognize(file))
		language++;
	return *language;
}

static bool is_mapped_file(const struct elf_file *file, const struct mapping *mapping)
{
	struct stat status;

	if (mapping->build_id.size)
		return build_id_equal(&file->build_id, &mapping->build_id);
	return !fstat(file->fd, &status) && status.st_ino == mapping->inode;
}

struct elf_file *mapping_open(u32 pid, const struct mapping *mapping)
{
	AUTO_FREE char *contained = xasprintf("/proc/%u/root%s", pid, mapping->path);
	AUTO_FREE char *deleted = xasprintf("/proc/%u/map_files/%llx-%llx", pid, mapping->start,
					    mapping->start + mapping->size);
	const char *paths[] = {mapping->path, contained, deleted};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(elf_file_free) struct elf_file *file = NULL;

		error_free(elf_file_open(paths[i], &file));
		if (file && is_mapped_file(file, mapping))
			return TAKE(file);
	}
	return NULL;
}

static bool maps_offset(const struct mapping *mapping, u64 offset)
{
	return offset - mapping->file_offset < mapping->size;
}

/* V8 maps a piece from the middle of its code a second time, which says nothing of the rest. */
bool vm_image_init(struct vm_image *image, u32 pid, const struct mapping *mapping,
		   struct elf_file *file)
{
	vector_each(segment, &file->segments) {
		if (!(segment->p_flags & PF_X) ||
		    !(maps_offset(mapping, segment->p_offset) ||
		      maps_offset(mapping, segment->p_offset + segment->p_filesz - 1)))
			continue;

		u64 start = mapping->start + segment->p_offset - mapping->file_offset;

		*image = (struct vm_image){pid, file, start - segment->p_vaddr};
		return true;
	}
	return false;
}
