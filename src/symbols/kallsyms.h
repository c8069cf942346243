/* The running kernel's code: where it lies, which build it is, and its functions. */
#pragma once

#include "base/error.h"
#include "symbols/elf/build_id.h"
#include "symbols/elf/symbol_table.h"

/* The kernel's own mapping has this path, then the name of the symbol at its `file_offset`. */
#define KERNEL_OBJECT "[kernel.kallsyms]"

/* The kernel or a module. */
struct kernel_image {
	char name[64]; /* "[kernel.kallsyms]_text" or "[ext4]", as mappings are called */
	u64 start;
	u64 size;
	struct build_id build_id;
};

typedef VECTOR(struct kernel_image) kernel_images;

/* Quick. It fails if addresses are hidden from this user, but sets the build id even then. */
struct error *kallsyms_kernel(struct kernel_image *kernel);
/* Appends the loaded modules, unless their addresses are hidden. */
void kallsyms_modules(kernel_images *modules);

/*
 * Slow, about 100 ms: fills TABLE with every function, sorted, with its module as `version`. PATH
 * is /proc/kallsyms or a copy. Where addresses are hidden, all are 0.
 */
struct error *kallsyms_read(const char *path, struct symbol_table *table);
