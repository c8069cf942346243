/* Mappings, task names, forks and exits as they happen: the one use of perf's own rings. */
#pragma once

#include "kernel/perf.h"
#include "transport/feed.h"

struct sideband;

/* RING_SIZE is what the user has asked for, or 0. */
struct sideband *sideband_new(u32 cpu_count, size_t ring_size);
/* The feeds that it added must be out of use. */
void sideband_free(struct sideband *sideband);

/* Follows TARGET, which names a CPU. ATTR says how it is inherited and enabled. */
struct error *sideband_watch(struct sideband *sideband, struct perf_event_attr attr,
			     struct perf_target target, feed_vector *feeds);

/* Stops the events that it has so far, so that others can take their place in its rings. */
void sideband_shed(struct sideband *sideband);
/* Ends the flow, and returns how many records the kernel has dropped in all. */
u64 sideband_stop(struct sideband *sideband);

/* Fills EVENT from a STREAM_SIDEBAND record; false if it is of no interest. */
bool sideband_decode(const struct sideband *sideband, const struct record *record,
		     struct event *event);
