/* The names that a JIT compiler lists in /tmp/perf-PID.map, as lines of START SIZE NAME. */
#pragma once

#include "base/intern.h"
#include "symbols/ranges.h"

/* Zeroed but for `pid`, it is empty. */
struct jit_map {
	u32 pid;
	struct ranges code; /* the owner is the name, and the value is where the function starts */
	u64 bytes_read;
	bool is_refused;
};

void jit_map_deinit(struct jit_map *map);

/* Reads the lines that are new, with their names going into NAMES. */
void jit_map_update(struct jit_map *map, struct interner *names);

/* The path of the map, through the process's own root and id if it still runs. */
char *jit_map_path(u32 pid);
