/* From an address to its source line and the functions that were inlined there, by DWARF. */
#pragma once

#include "base/table.h"
#include "symbols/elf/file.h"
#include "symbols/ranges.h"

#define INLINE_DEPTH_MAX 64

/* Its strings belong to the DWARF, and are NULL where unknown. */
struct source_place {
	const char *function; /* mangled if it can be; NULL for the real function */
	const char *folder;   /* that a relative `file` is in */
	const char *file;
	u32 line;
};

/* Zeroed but for the first two, it is ready. Units and functions are indexed as they are needed. */
struct source_index {
	struct elf_file *file;
	Dwarf *dwarf; /* that of the file, or NULL */
	bool has_units;
	struct ranges units, functions; /* the values are offsets of their entries */
	struct table indexed_units;
};

void source_index_deinit(struct source_index *index);

/* Fills PLACES with the inlined functions, innermost first, then the real one. At least 1. */
size_t source_at(struct source_index *index, u64 address, bool with_lines,
		 struct source_place places[static INLINE_DEPTH_MAX]);
