/* The library that the running kernel maps into every 64-bit process, read from weir's own. */
#pragma once

#include "symbols/elf/file.h"

struct error *vdso_open(struct elf_file **file);

/* Its functions may be a mere jump to code that has no symbol. This gives that code their name. */
void vdso_name_bodies(struct elf_file *file);
