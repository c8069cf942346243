#include "probe/user/loader.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "probe/registers.h"
#include "symbols/elf/file.h"

#define CACHE_PATH "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_HEADER_SIZE 48
#define DEFAULT_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"
#define LIBRARIES_MAX 1024

struct cache_entry {
	u32 flags, name, path, os_version;
	u64 capabilities;
};

/* A program or a library, with the folders that it names for its own libraries. */
struct object {
	char *path;
	char *rpath; /* with that of the objects that led to it */
	char *runpath;
	string_vector needed;
};

struct loader {
	u32 machine, class; /* the program's, else weir's own */
	struct buffer cache;
	VECTOR(struct object) objects;
	struct interner sought;
};

static void loader_deinit(struct loader *loader)
{
	vector_each(object, &loader->objects) {
		free(object->path);
		free(object->rpath);
		free(object->runpath);
		strings_deinit(&object->needed);
	}
	vector_deinit(&loader->objects);
	buffer_deinit(&loader->cache);
	interner_deinit(&loader->sought);
}

bool file_goes_by(const char *path, const char *name)
{
	const char *rest = text_after(basename(path), name);

	if (!rest)
		return false;
	rest = text_after(rest, ".so") ?: rest;
	return !*rest || (*rest == '.' && !rest[strspn(rest, ".0123456789")]);
}

static char *expand_origin(const char *folders, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	struct buffer expanded = {};

	while (*folders) {
		const char *rest =
			text_after(folders, "$ORIGIN") ?: text_after(folders, "${ORIGIN}");

		if (rest && real)
			buffer_add(&expanded, real, strrchr(real, '/') - real);
		else
			buffer_add_char(&expanded, *folders);
		folders = rest && real ? rest : folders + 1;
	}
	return buffer_take(&expanded);
}

static void read_dynamic_section(const struct elf_file *file, struct object *object)
{
	GElf_Shdr header;
	Elf_Data *data = elf_section_data(elf_file_section(file, ".dynamic", &header));
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		const char *text = elf_file_string(file, header.sh_link, entry.d_un.d_val);

		if (text && entry.d_tag == DT_NEEDED && object->needed.count < LIBRARIES_MAX)
			vector_push(&object->needed, xstrdup(text));
		else if (text && entry.d_tag == DT_RPATH && !object->rpath)
			object->rpath = expand_origin(text, object->path);
		else if (text && entry.d_tag == DT_RUNPATH && !object->runpath)
			object->runpath = expand_origin(text, object->path);
	}
}

/* Appends the object at PATH, if it is for the right machine. The program inherits no rpath. */
static bool load(struct loader *loader, const char *path, const char *inherited_rpath)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	AUTO(error_free) struct error *error = elf_file_open(path, &file);
	struct object object = {};

	if (error)
		return false;
	if (!inherited_rpath) {
		loader->machine = file->header.e_machine;
		loader->class = file->header.e_ident[EI_CLASS];
	}
	if (file->header.e_machine != loader->machine ||
	    file->header.e_ident[EI_CLASS] != loader->class)
		return false;
	object.path = xstrdup(path);
	read_dynamic_section(file, &object);

	AUTO_FREE char *own = object.rpath;

	object.rpath = xasprintf("%s:%s", own ?: "", inherited_rpath ?: "");
	vector_push(&loader->objects, object);
	return true;
}

static bool load_from_folders(struct loader *loader, const char *folders, const char *name,
			      const char *rpath)
{
	AUTO_FREE char *list = xstrdup(folders);

	for (char *rest = list, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

		if (*folder && load(loader, path, rpath))
			return true;
	}
	return false;
}

static const char *cache_string(const struct buffer *cache, u32 offset)
{
	struct cursor cursor = cursor_over(cache->data, cache->size);

	cursor_take(&cursor, offset);
	return cursor_string(&cursor);
}

static bool load_from_cache(struct loader *loader, const char *name, const char *rpath)
{
	if (!loader->cache.size)
		error_free(file_read(CACHE_PATH, 64 * MIB, &loader->cache));
	if (!text_after(buffer_text(&loader->cache), CACHE_MAGIC))
		return false;

	struct cursor entries = cursor_over(loader->cache.data, loader->cache.size);
	struct cursor header = cursor_split(&entries, CACHE_HEADER_SIZE);

	cursor_take(&header, strlen(CACHE_MAGIC));
	for (u32 left = cursor_read(&header, u32); left && !entries.overrun; left--) {
		struct cache_entry entry = cursor_read(&entries, struct cache_entry);

		if (!entry.capabilities &&
		    file_goes_by(cache_string(&loader->cache, entry.name), name) &&
		    load(loader, cache_string(&loader->cache, entry.path), rpath))
			return true;
	}
	return false;
}

/* In the order of ld.so(8). USER is a copy, as loading moves the objects. */
static bool load_library(struct loader *loader, struct object user, const char *name)
{
	if (strchr(name, '/'))
		return load(loader, name, user.rpath);
	return (!user.runpath && load_from_folders(loader, user.rpath, name, user.rpath)) ||
	       load_from_folders(loader, getenv("LD_LIBRARY_PATH"), name, user.rpath) ||
	       load_from_folders(loader, user.runpath, name, user.rpath) ||
	       load_from_cache(loader, name, user.rpath) ||
	       load_from_folders(loader, DEFAULT_FOLDERS, name, user.rpath);
}

static void load_once(struct loader *loader, size_t user, const char *name)
{
	size_t count = loader->sought.by_number.count;

	if (*name && count < LIBRARIES_MAX && intern(&loader->sought, name, strlen(name)) == count)
		load_library(loader, loader->objects.items[user], name);
}

void loader_find_linked(const char *program, const char *name, string_vector *paths)
{
	SCOPED(loader_deinit) struct loader loader = {};
	AUTO_FREE char *preloaded = xstrdup(getenv("LD_PRELOAD"));

	if (!load(&loader, program, NULL))
		return;
	if (file_goes_by(program, name)) {
		vector_push(paths, xstrdup(program));
		return;
	}
	for (char *rest = preloaded, *library; (library = strsep(&rest, ": "));)
		load_once(&loader, 0, library);
	for (size_t i = 0; i < loader.objects.count; i++)
		for (size_t n = 0; n < loader.objects.items[i].needed.count; n++)
			load_once(&loader, i, loader.objects.items[i].needed.items[n]);
	vector_each(object, &loader.objects)
		if (file_goes_by(object->path, name))
			vector_push(paths, xstrdup(object->path));
}

char *loader_find_library(const char *program, const char *name)
{
	SCOPED(loader_deinit) struct loader loader = {NATIVE_MACHINE, ELFCLASS64};
	bool has_program = program && load(&loader, program, NULL);

	if (!load_library(&loader,
			  has_program ? loader.objects.items[0] : (struct object){.rpath = ""},
			  name))
		return NULL;
	return xstrdup(vector_last(&loader.objects)->path);
}
