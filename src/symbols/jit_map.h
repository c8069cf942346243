/* The names that a JIT compiler lists in /tmp/perf-PID.map, as lines of START SIZE NAME. */
#pragma once

#include "base/intern.h"
#include "symbols/object.h"
#include "symbols/ranges.h"

#define JIT_MAP_PATH "/tmp/perf-%u.map"

/* Zeroed but for `pid`, it is empty. */
struct jit_map {
	u32 pid;
	struct ranges code; /* each has a name, and its value is where the function starts */
	u64 bytes_read;
	u64 read_at;
	bool is_refused;
};

void jit_map_deinit(struct jit_map *map);

/* Reads what was added up to the event in hand, with the names going into NAMES. */
void jit_map_update(struct jit_map *map, const struct objects *objects, struct interner *names);

/* A descriptor of the map of a running process that has a /tmp or an id of its own, or -1. */
int jit_map_open_contained(u32 pid);
