/* Copies of what gives names, for when the container or the file itself has gone. */
#pragma once

#include "symbols/object.h"

/* The names of entries in weir's cache. */
char *file_cache_name(const struct recording *recording, const struct object *object);
char *file_cache_jit_name(const struct recording *recording, u32 pid);

/* The path of an entry, or NULL if there is none. Takes NAME. */
char *file_cache_find(char *name);
/* Copies the file behind FD, unless the entry is there and as large. Takes NAME. */
struct error *file_cache_add(char *name, int fd);

/* Where perf keeps its own copy, if it has one. NAME is "elf", "vdso" or "kallsyms". */
char *perf_cache_path(const struct build_id *id, const char *name);
