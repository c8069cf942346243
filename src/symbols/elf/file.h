/*
 * An executable, a library or a debug file, which may be hostile. Its parts are read on first use
 * and last as long as it does. They are read and never mapped, as a file that shrinks under a
 * mapping kills the reader. An address here is one of the file's own, as `nm` prints them.
 */
#pragma once

#include "base/error.h"
#include "symbols/elf/build_id.h"
#include "symbols/elf/symbol_table.h"

#include <elfutils/libdw.h>
#include <gelf.h>

/* A section that claims more than this is taken to be absent, and so is DWARF that does in all. */
#define ELF_SECTION_MAX GIB
#define ELF_DWARF_MAX (4 * GIB)

struct elf_file {
	char *path;
	int fd; /* -1 for an image in memory, and after elf_file_close() */
	Elf *elf;
	GElf_Ehdr header;
	struct build_id build_id;
	VECTOR(GElf_Phdr) segments; /* those that are loaded */
	bool stays_offline; /* set it to keep debuginfod from being asked for its debug file */

	/* Private. */
	void *image;
	struct elf_file *debug_file, *shared_debug_file, *mini_debug_file;
	struct symbol_table functions;
	Dwarf *dwarf;
	struct go_table *go_table;
	bool sought_debug_file, read_functions, read_dwarf, read_go_table, lacks_split_dwarf;
};

/* Where PATH starts with /proc/PID/root, debug files are sought in that root too. */
struct error *elf_file_open(const char *path, struct elf_file **opened);
/* Takes IMAGE, which came from malloc, even if it fails. */
struct error *elf_file_from_memory(const char *name, void *image, size_t size,
				   struct elf_file **opened);
/* Gives the descriptors back. What has been read stays, and nothing more can be. */
void elf_file_close(struct elf_file *file);
void elf_file_free(struct elf_file *file);
DEFINE_AUTO(struct elf_file *, elf_file_free)

/* About how many bytes its names and its DWARF take, as far as they were read. It may be NULL. */
size_t elf_file_memory(const struct elf_file *file);

/* Between addresses and offsets in the file; false outside what is loaded from the file. */
bool elf_file_offset_of(const struct elf_file *file, u64 address, u64 *offset);
bool elf_file_address_of(const struct elf_file *file, u64 offset, u64 *address);
/* SIZE bytes of code or data. */
bool elf_file_read(const struct elf_file *file, u64 address, void *bytes, size_t size);

/* The section of that name, or NULL. HEADER may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* The bytes of all sections whose names start with PREFIX. */
u64 elf_file_sections_size(const struct elf_file *file, const char *prefix);
/* NULL if SECTION is, or if it is empty, damaged or too large. */
Elf_Data *elf_section_data(Elf_Scn *section);
/* The string at OFFSET of the section numbered TABLE, or NULL. */
const char *elf_file_string(const struct elf_file *file, size_t table, size_t offset);

/* Every function of .symtab, .dynsym, the debug file, .gnu_debugdata or Go's table, sorted. */
const struct symbol_table *elf_file_functions(struct elf_file *file);
/* The file's own DWARF, else that of its separate debug file, else NULL. */
Dwarf *elf_file_dwarf(struct elf_file *file);
/* NULL unless it holds Go code: see symbols/elf/go_table.h. */
const struct go_table *elf_file_go_table(struct elf_file *file);
/* The separate debug file, which FILE owns, or NULL. */
struct elf_file *elf_file_debug_file(struct elf_file *file);
