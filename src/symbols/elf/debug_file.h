/*
 * Finding the names and DWARF that were stripped from a file. A candidate counts only if its build
 * id, or failing that its checksum, is the one wanted. Each function returns NULL or a new file.
 */
#pragma once

#include "symbols/elf/file.h"

/* PATH, if it is an ELF file with that id. */
struct elf_file *elf_file_with_id(const char *path, const struct build_id *id);

/* By build id, then by .gnu_debuglink, then from debuginfod. */
struct elf_file *debug_file_find(const struct elf_file *file);
/* By build id alone, for a file that is gone. */
struct elf_file *debug_file_by_id(const struct build_id *id);
/* The file at PATH that FILE's .gnu_debugaltlink names. */
struct elf_file *debug_file_shared(const struct elf_file *file, const char *path,
				   const struct build_id *id);
/* The symbol table that is packed into .gnu_debugdata. */
struct elf_file *debug_file_embedded(const struct elf_file *file);
