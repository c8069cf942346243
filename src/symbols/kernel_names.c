#include "symbols/kernel_names.h"

#include "base/text.h"
#include "symbols/elf/debug_file.h"
#include "symbols/file_cache.h"

void kernel_names_deinit(struct kernel_names *names)
{
	symbol_table_deinit(&names->running);
	symbol_table_deinit(&names->copied);
	elf_file_free(names->vmlinux);
}

char *kernel_object_name(const struct object *object)
{
	if (text_after(object->path, KERNEL_OBJECT))
		return xstrdup(KERNEL_OBJECT);
	if (*object->path != '/')
		return xstrdup(object->path);

	/* perf gives a module's file, such as /lib/modules/.../snd-pcm.ko.xz for snd_pcm. */
	const char *file = strrchr(object->path, '/') + 1;
	char *name = xasprintf("[%.*s]", (int)strcspn(file, "."), file);

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	return name;
}

static bool is_same_build(const struct kernel_names *names, const struct object *object,
			  const struct kernel_image *running)
{
	return object->build_id.size ? build_id_equal(&object->build_id, &running->build_id)
				     : recording_has_this_release(names->recording);
}

static struct error *use_running(struct kernel_names *names, const struct symbol_table **table)
{
	*table = &names->running;
	return names->running.all.count ? NULL : kallsyms_read("/proc/kallsyms", &names->running);
}

static struct error *find_module(struct kernel_names *names, const struct object *object,
				 const struct symbol_table **table, u64 *shift)
{
	SCOPED(vector_deinit) kernel_images modules = {};
	AUTO_FREE char *name = kernel_object_name(object);

	kallsyms_modules(&modules);
	vector_each(module, &modules) {
		if (text_is(module->name, name) && is_same_build(names, object, module)) {
			*shift = module->start - object->start;
			return use_running(names, table);
		}
	}
	return error_new("no module of that name and build id is loaded");
}

static const struct symbol_table *stored_table(struct kernel_names *names,
					       const struct build_id *id)
{
	static const char *const places[][2] = {{"/usr/lib/debug/boot/vmlinux-", ""},
						{"/boot/vmlinux-", ""},
						{"/lib/modules/", "/build/vmlinux"}};
	AUTO_FREE char *copy = perf_cache_path(id, "kallsyms");

	if (id->size && !names->copied.all.count)
		error_free(kallsyms_read(copy, &names->copied));
	if (names->copied.all.count)
		return &names->copied;
	for (size_t i = 0; !names->vmlinux && i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *path = xasprintf(
			"%s%s%s", places[i][0], names->recording->host.release ?: "", places[i][1]);

		names->vmlinux = elf_file_with_id(path, id);
	}
	names->vmlinux = names->vmlinux ?: debug_file_by_id(id);
	return names->vmlinux ? elf_file_functions(names->vmlinux) : NULL;
}

struct error *kernel_names_find(struct kernel_names *names, const struct object *object,
				const struct symbol_table **table, u64 *shift)
{
	const char *anchor_name = text_after(object->path, KERNEL_OBJECT);

	if (!anchor_name)
		return find_module(names, object, table, shift);

	struct kernel_image running;
	AUTO(error_free) struct error *obstacle = kallsyms_kernel(&running);

	if (!is_same_build(names, object, &running)) {
		error_free(obstacle);
		obstacle = error_new("the recorded kernel (%s, build id %s) is not the running one",
				     names->recording->host.release ?: "unknown release",
				     object->build_id.size ? build_id_show(&object->build_id).text
							   : "unknown");
	}
	if (!obstacle)
		TRY(use_running(names, table));
	else if (!(*table = stored_table(names, &object->build_id)))
		return TAKE(obstacle);

	const struct symbol *anchor = symbol_table_named(*table, anchor_name);
	u64 anchor_address = anchor ? anchor->address : 0;

	if (!obstacle && text_is(running.name, object->path))
		anchor_address = running.start;
	if (!anchor_address || !object->file_offset)
		return error_new("the recording does not say where the kernel was loaded");
	*shift = anchor_address - object->file_offset;
	return NULL;
}
