/* The tables that give names to the addresses in one object. */
#pragma once

#include "symbols/kernel_names.h"
#include "symbols/source.h"

struct object_names {
	char *object;			      /* what frames call it */
	const struct symbol_table *functions; /* or NULL */
	u64 kernel_shift;
	struct elf_file *file;
	const struct go_table *go; /* or NULL */
	struct symbol_table stubs;
	struct source_index source;
	struct table demangled; /* the namer's strings, by the address of the mangled name */
};

/* Sets the object's `names` even if it fails; they are then empty. */
struct error *object_names_load(struct object *object, const struct objects *objects,
				struct kernel_names *kernel, bool with_dwarf);
void object_names_free(struct object_names *names);
