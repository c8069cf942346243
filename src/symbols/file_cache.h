/* Copies of mapped files by build id, for when the container or the file itself has gone. */
#pragma once

#include "symbols/elf_file.h"

/* Where weir keeps its copy, whether or not there is one. */
char *file_cache_path(const struct build_id *id);
/* Where perf does. NAME is "elf", "vdso" or "kallsyms". */
char *perf_cache_path(const struct build_id *id, const char *name);
