/*
 * Looks at all the goroutines of a running process, and tells which have changed since the last
 * look. Parking costs the process nothing this way, whereas a probe there would fire several times
 * for each request. A scanner may be used by any one thread.
 */
#pragma once

#include "languages/go/go.h"

#define GOROUTINES_MAX (128 * 1024)
#define GOROUTINE_FRAMES_MAX 127 /* as in a chain from the kernel */

enum goroutine_state {
	GOROUTINE_ON_THREAD, /* or dead: what it waits for, if anything, the kernel tells */
	GOROUTINE_PARKED,
	GOROUTINE_RUNNABLE,
};

struct goroutine_change {
	u64 time; /* just after it was seen so */
	u32 id;
	enum goroutine_state state;
	u8 turns;
	bool is_for_network;
	bool has_run; /* since the last scan; if not, it has only become runnable */
	u32 first_frame, frame_count;
	u64 first_transfer, last_transfer, arrived; /* as in struct goroutine_slot */
};

/* Who keeps runnable goroutines waiting. */
struct go_runner {
	u32 id; /* 0 if a processor is free */
	u32 stops_world;
};

struct goroutine_scan {
	u64 time, previous_time;
	struct go_runner runner;
	bool is_partial; /* there are more than GOROUTINES_MAX */
	VECTOR(struct goroutine_change) changes;
	VECTOR(u64) frames;
};

void goroutine_scan_deinit(struct goroutine_scan *scan);

struct go_scanner;

/* Both are borrowed. */
struct go_scanner *go_scanner_new(const struct go_process *process, struct goroutine_slot *slots);
void go_scanner_free(struct go_scanner *scanner);

/* Fills an empty SCAN. False if the list of goroutines cannot be found or read. */
bool go_scan(struct go_scanner *scanner, struct goroutine_scan *scan);
