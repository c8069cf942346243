/*
 * Names in a recorded kernel and its modules. The running kernel supplies them if it is the same
 * build, wherever a reboot has moved it; else a vmlinux or perf's copy of kallsyms with that id.
 */
#pragma once

#include "symbols/kallsyms.h"
#include "symbols/object.h"

/* Zeroed but for `recording`, it is ready. */
struct kernel_names {
	const struct recording *recording;
	struct symbol_table running, copied;
	struct elf_file *vmlinux;
};

void kernel_names_deinit(struct kernel_names *names);

/* "[kernel.kallsyms]" or "[ext4]", whatever the mapping calls it. */
char *kernel_object_name(const struct object *object);

/* Finds the table for OBJECT, and what to add to a recorded address to look it up there. */
struct error *kernel_names_find(struct kernel_names *names, const struct object *object,
				const struct symbol_table **table, u64 *shift);
