/* The library that the running kernel maps into every 64-bit process, read from weir's own. */
#pragma once

#include "symbols/elf_file.h"

struct error *vdso_open(struct elf_file **file);
