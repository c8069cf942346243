/* Where a Go program's runtime readies a goroutine that waits for another. */
#pragma once

#include "abi/goroutine.h"
#include "symbols/elf/go_table.h"

/* The address for PROBE, or 0 if the program never gets there. */
u64 go_waker_address(const struct elf_file *file, const struct go_table *table,
		     enum go_probe probe);
/* What its hits mean in the program's terms, as "unlocks a contended mutex". */
const char *go_waker_deed(enum go_probe probe);
