#include "cli/doctor_process.h"

#include "base/text.h"
#include "kernel/procfs.h"
#include "languages/catalog.h"

#include <stdio.h>

/* The first runtime among a process's mappings. */
struct search {
	const struct language *language;
	struct vm_image image; /* it owns the file */
	char *path;
};

static void search_deinit(struct search *search)
{
	elf_file_free(search->image.file);
	free(search->path);
}

static void search_mapping(void *context, u32 pid, struct mapping *mapping)
{
	struct search *search = context;

	if (search->language || !mapping->inode)
		return;

	AUTO(elf_file_free) struct elf_file *file = mapping_open(pid, mapping);
	const struct language *language = file ? language_in_file(file) : NULL;

	if (language && vm_image_init(&search->image, pid, mapping, file)) {
		search->image.file = TAKE(file);
		search->language = language;
		search->path = xstrdup(mapping->path);
	}
}

/* What comes from the process is escaped. */
static void print_row(const char *title, const char *text)
{
	SCOPED(buffer_deinit) struct buffer line = {};

	text_escape(&line, text, strlen(text), '\0');
	printf("%-9s%s\n", title, buffer_text(&line));
}

static bool print_runtime(const struct search *search)
{
	AUTO(typed_frames_free) struct typed_frames *frames = NEW(struct typed_frames);
	SCOPED(buffer_deinit) struct buffer version = {}, abilities = {};
	const struct language *language = search->language;
	struct vm base = {language, search->image.pid, frames}, *vm = NULL;
	AUTO(error_free) struct error *error = language->attach(&base, &search->image, &vm);

	if (!error) {
		language->describe(vm, &version, &abilities);
		language->free(vm);
	}
	print_row("runtime", error ? language->name : buffer_text(&version));
	print_row("file", search->path);
	print_row("names", error ? "native functions only" : buffer_text(&abilities));
	if (error)
		print_row("because", error->message);
	if (error && error->hint)
		print_row("hint", error->hint);
	return !error;
}

struct error *doctor_examine_process(u64 id, bool *is_understood)
{
	SCOPED(search_deinit) struct search search = {};
	struct task_status status;

	if (id > INT32_MAX || !procfs_status(id, &status))
		return error_new("there is no process %llu", id);
	if (!procfs_mappings(status.pid, search_mapping, &search))
		return error_hint(error_new("cannot see what process %u has mapped", status.pid),
				  "run weir as root, on a process that is not the kernel's");

	AUTO_FREE char *name = xasprintf("%u (%s)", status.pid, status.comm);

	print_row("process", name);
	*is_understood = !search.language || print_runtime(&search);
	if (!search.language) {
		print_row("runtime", "none that weir knows");
		print_row("names", "native functions, and those in a JIT's map");
	}
	return NULL;
}
