/* Walking HotSpot's frames on x86-64. */
#pragma once

#include "languages/java/hotspot.h"

/* As `step` of struct unwind_guide, for a sample that was taken at TIME. */
enum unwind_step java_frames_step(struct hotspot *hotspot, u64 time, struct unwind_state *state,
				  struct stack_walk *walk);

/*
 * Names a chain that the kernel found by frame pointers. Unless the VM keeps those, the chain may
 * skip frames beyond its first compiled method, so it is cut there and this returns false.
 */
bool java_frames_name_chain(struct hotspot *hotspot, u64 time, struct stack_walk *walk);

/* Reads all that a walk of STATE's stack may need, as the process may be gone by then. */
void java_frames_prefetch(struct hotspot *hotspot, u64 time, const struct unwind_state *state);
