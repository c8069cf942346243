/* From a ring's record to a sample. */
#pragma once

#include "abi/ring.h"
#include "event/recording.h"

#include <linux/perf_event.h>

/* Holds a call chain that had to grow. */
struct frame_store {
	u64 addresses[PERF_MAX_STACK_DEPTH + 1];
};

/* Repairs the record's stacks in place. SAMPLE borrows from RECORD and STORE. */
void record_decode(struct record *record, const struct stream *stream, struct frame_store *store,
		   struct sample *sample);
