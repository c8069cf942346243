/* Looks a name up in a file's dynamic symbols as the loader does, in a few small reads. */
#pragma once

#include "symbols/elf/file.h"

/* Whether the 64-bit FILE, which is open, defines NAME for others. SYMBOL may be NULL. */
bool elf_file_export(const struct elf_file *file, const char *name, GElf_Sym *symbol);
