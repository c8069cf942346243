/*
 * Where a Go runtime keeps what weir reads. Every program describes its own types for reflection,
 * the runtime's among them, so nothing here depends on a list of releases.
 */
#pragma once

#include "symbols/elf/go_table.h"

#define G_SIZE_MAX 512 /* each member of a g that is read lies below this */

/* Offsets of members. */
struct go_layout {
	u32 sp, pc, bp, status, number, turns; /* of a g */
	u32 current_g, processor;	       /* of an m */
	u32 receivers;			       /* of a channel */
};

struct error *go_layout_read(const struct elf_file *file, const struct go_table *table,
			     struct go_layout *layout);
