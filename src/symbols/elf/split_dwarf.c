#include "symbols/elf/split_dwarf.h"

#include "base/log.h"

#include <dwarf.h>
#include <libgen.h>
#include <sys/stat.h>

static const char *text_of(Dwarf_Die *unit, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(unit, name, &attribute));
}

static char *join(const char *folder, const char *path)
{
	return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

static bool is_special_file(const char *folder, const char *name)
{
	AUTO_FREE char *path = join(folder, name);
	struct stat status;

	return !stat(path, &status) && !S_ISREG(status.st_mode);
}

/* libdw looks beside the file and in the build's folder, and would open even a FIFO there. */
static bool is_safe_to_seek(const struct elf_file *file, Dwarf_Die *unit, const char *name)
{
	const struct elf_file *holder = file->dwarf ? file : file->debug_file;
	AUTO_FREE char *path = realpath(holder->path, NULL);
	const char *beside = path ? dirname(path) : ".";
	AUTO_FREE char *build_folder = join(beside, text_of(unit, DW_AT_comp_dir) ?: "");

	return !is_special_file(beside, name) && !is_special_file(build_folder, name);
}

bool split_dwarf_follow(struct elf_file *file, Dwarf_Die *unit)
{
	const char *name = text_of(unit, DW_AT_dwo_name) ?: text_of(unit, DW_AT_GNU_dwo_name);
	Dwarf_Die whole = {};

	if (!name)
		return true;
	if (is_safe_to_seek(file, unit, name))
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &whole, NULL, NULL, NULL);
	if (whole.addr) {
		*unit = whole;
		return true;
	}
	if (!file->lacks_split_dwarf)
		log_warning(
			"%s has split DWARF, and %s is neither beside it nor where it was built: "
			"types and inlined functions are missing",
			file->path, name);
	file->lacks_split_dwarf = true;
	return false;
}
