/*
 * What a libbpf program leaves in its maps and globals, which its own loader would print. Each is a
 * stream, and at the end of the run each entry is a sample of it.
 */
#pragma once

#include "capture/sources/scriptlet_programs.h"

struct map_dump;

/* Declares the streams, and notes what the globals start as. NULL if there is nothing to show. */
struct map_dump *map_dump_new(struct tracer *tracer, const struct running_scriptlet *scriptlet);
void map_dump_free(struct map_dump *dump);

/* Adds each entry that is not zero to the outcome's `map_entries`, the largest of a map first. */
void map_dump_read(const struct map_dump *dump);
