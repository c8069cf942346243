#include "symbols/kallsyms.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>

#define LINE_SIZE 1024
#define FUNCTION_SIZE_MAX (256 * KIB)
#define FUNCTIONS_MAX (4 * MIB)

struct entry {
	char line[LINE_SIZE];
	u64 address;
	char type;
	const char *name;
	const char *module; /* or NULL */
};

static struct error *open_list(const char *path, FILE **list)
{
	int fd;

	TRY(file_open_regular(path, &fd));
	*list = fdopen(fd, "r");
	return *list ? NULL : error_errno(errno, "cannot read %s", path);
}

/* Reads a line such as "ffffffffc0a01000 t ext4_read\t[ext4]". */
static bool next_entry(FILE *list, struct entry *entry)
{
	char *rest;

	if (!fgets_unlocked(entry->line, sizeof(entry->line), list))
		return false;
	entry->address = strtoull(entry->line, &rest, 16);
	if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return false;
	entry->type = rest[1];
	rest += 3;
	entry->name = strsep(&rest, "\t\n");
	entry->module = rest && *rest++ == '[' ? strsep(&rest, "]") : NULL;
	return true;
}

static struct build_id build_id_at(const char *path)
{
	SCOPED(buffer_deinit) struct buffer notes = {};

	error_free(file_read(path, MIB, &notes));
	return build_id_in_notes(notes.data, notes.size);
}

/* _etext comes after all functions in /proc/kallsyms, and the kernel is slow to list them. */
static u64 code_size_from_iomem(void)
{
	AUTO_FREE char *ranges = file_read_text("/proc/iomem");

	for (char *rest = ranges, *line; (line = strsep(&rest, "\n"));) {
		if (!text_ends_with(line, " : Kernel code"))
			continue;

		u64 first = strtoull(line, &line, 16), last = strtoull(line + 1, NULL, 16);

		return last > first ? last + 1 - first : 0;
	}
	return 0;
}

struct error *kallsyms_kernel(struct kernel_image *kernel)
{
	AUTO(fclose) FILE *list = NULL;
	struct entry entry;
	u64 text = 0, code = 0, size = code_size_from_iomem();

	*kernel = (struct kernel_image){.build_id = build_id_at("/sys/kernel/notes")};
	TRY(open_list("/proc/kallsyms", &list));
	while (next_entry(list, &entry) && (entry.address || entry.type == 'A')) {
		if (text_is(entry.name, "_text"))
			text = entry.address;
		else if (text_is(entry.name, "_stext"))
			code = entry.address;
		else if (text_is(entry.name, "_etext") && !size)
			size = entry.address - code;
		if (code && size && entry.address > code)
			break;
	}
	if (!code || !size)
		return error_hint(error_new("the kernel hides its addresses from this user"),
				  "run as root, or see the sysctl kernel.kptr_restrict");
	snprintf(kernel->name, sizeof(kernel->name), KERNEL_OBJECT "%s", text ? "_text" : "_stext");
	kernel->start = text ?: code;
	kernel->size = code + size - kernel->start;
	return NULL;
}

static int compare_starts(const void *left, const void *right)
{
	const struct kernel_image *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

void kallsyms_modules(kernel_images *modules)
{
	AUTO_FREE char *list = file_read_text("/proc/modules");

	for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
		struct kernel_image module = {.start = address ? strtoull(address, NULL, 16) : 0};

		if (!module.start)
			continue;

		AUTO_FREE char *notes = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);

		snprintf(module.name, sizeof(module.name), "[%s]", name);
		module.size = strtoull(line, NULL, 10);
		module.build_id = build_id_at(notes);
		vector_push(modules, module);
	}
	/*
	 * The size includes data, which newer kernels keep elsewhere: it may reach the next module.
	 */
	vector_sort(modules, compare_starts);
	for (size_t i = 1; i < modules->count; i++) {
		struct kernel_image *module = &modules->items[i - 1];

		module->size = MIN(module->size, module[1].start - module->start);
	}
}

/* Markers such as __sched_text_start share their address with a real function. */
static bool is_function(const struct entry *entry)
{
	return strchr("tTwW", entry->type) && *entry->name != '$' &&
	       !(*entry->name == '_' && (text_ends_with(entry->name, "_text_start") ||
					 text_ends_with(entry->name, "_text_end")));
}

struct error *kallsyms_read(const char *path, struct symbol_table *table)
{
	AUTO(fclose) FILE *list = NULL;
	const char *module = "";
	struct entry entry;

	TRY(open_list(path, &list));
	while (table->all.count < FUNCTIONS_MAX && next_entry(list, &entry)) {
		if (!is_function(&entry))
			continue;
		if (entry.module && !text_is(entry.module, module))
			module = symbol_table_keep(table, entry.module, strlen(entry.module));

		struct symbol symbol = {
			.address = entry.address,
			.name = symbol_table_keep(table, entry.name, strlen(entry.name)),
			.version = entry.module ? module : NULL,
			.size = FUNCTION_SIZE_MAX,
			.size_is_guessed = true,
			.is_local = entry.type == 't',
		};

		vector_push(&table->all, symbol);
	}
	symbol_table_sort(table);
	return NULL;
}
