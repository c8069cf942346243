/* The languages that weir knows, and the search for their runtimes among mapped files. */
#pragma once

#include "languages/language.h"

/* The language whose runtime FILE holds, or NULL. */
const struct language *language_in_file(const struct elf_file *file);

/* Opens the very file of a mapping of process PID, which may be in a container. Or NULL. */
struct elf_file *mapping_open(u32 pid, const struct mapping *mapping);
/* MAPPING is an executable one of FILE. False unless it has an end of FILE's code. */
bool vm_image_init(struct vm_image *image, u32 pid, const struct mapping *mapping,
		   struct elf_file *file);
