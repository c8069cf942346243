/* The stubs through which a file calls into libraries. No symbol table lists them. */
#pragma once

#include "symbols/elf/file.h"

/* Adds each stub to TABLE under the name of the function that it leads to, and sorts it. */
void plt_read(struct elf_file *file, struct symbol_table *table);
