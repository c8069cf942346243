#include "symbols/object_names.h"

#include "symbols/elf/frame_index.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/vdso.h"

static struct error *load_file(const struct object *object, const struct objects *objects,
			       bool with_dwarf)
{
	struct object_names *names = object->names;
	struct error *error = object_open(objects, object, &names->file);

	if (error && !(names->file = object_open_substitute(object)))
		return error;
	error_free(error);
	names->functions = elf_file_functions(names->file);
	names->go = elf_file_go_table(names->file);
	if (object->kind == OBJECT_VDSO)
		vdso_name_bodies(names->file);
	plt_read(names->file, &names->stubs);
	frame_index_start(names->file, 0);
	if (with_dwarf)
		names->source = (struct source_index){names->file, elf_file_dwarf(names->file)};
	elf_file_close(names->file);
	return NULL;
}

struct error *object_names_load(struct object *object, const struct objects *objects,
				struct kernel_names *kernel, bool with_dwarf)
{
	struct object_names *names = object->names = NEW(struct object_names);

	if (object->kind != OBJECT_KERNEL) {
		names->object = xstrdup(object->path);
		return object->kind == OBJECT_ANONYMOUS ? NULL
							: load_file(object, objects, with_dwarf);
	}

	const struct symbol_table *functions = NULL;

	names->object = kernel_object_name(object);
	TRY(kernel_names_find(kernel, object, &functions, &names->kernel_shift));
	names->functions = functions;
	return NULL;
}

void object_names_free(struct object_names *names)
{
	if (!names)
		return;
	table_deinit(&names->demangled);
	source_index_deinit(&names->source);
	symbol_table_deinit(&names->stubs);
	elf_file_free(names->file);
	free(names->object);
	free(names);
}
