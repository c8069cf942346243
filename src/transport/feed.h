/*
 * A feed is one thing that the drain empties: a ring of records, a perf ring, or a CPU's tallies.
 * Each yields batches of `struct record` in time order, so the merge knows only one kind.
 */
#pragma once

#include "abi/ring.h"
#include "runtime/runtime.h"

/* Records that user space makes up have these in place of a stream. */
#define STREAM_SIDEBAND 0xfffe /* the payload is one of perf's records */
#define STREAM_LOSS 0xfffd     /* the payload is a struct loss */

struct loss {
	const struct stream *stream;
	u64 count;
};

/* Small enough to stay in the cache until it is merged; one more record may follow the limit. */
#define BATCH_LIMIT (256 * KIB)

struct batch {
	struct batch *next;
	size_t size;
	_Alignas(8) u8 records[];
};

enum feed_state {
	FEED_EMPTY,   /* nothing is left of what was there when `take` was called */
	FEED_MORE,    /* the batch is full */
	FEED_BLOCKED, /* the next record is still being written */
};

struct feed {
	/*
	 * Sets *BATCH, which the caller frees, and *NEWEST to its last time; or leaves both alone.
	 */
	enum feed_state (*take)(struct feed *feed, struct batch **batch, u64 *newest);
	u32 cpu;
	int wake_up; /* a descriptor to poll, or -1 */
};

/* Each feed is one allocation, for free(). */
typedef VECTOR(struct feed *) feed_vector;

struct feed *ring_feed_new(const struct runtime *runtime, const struct ring_set *ring_set, u32 cpu);
/* Reports the rises in the tallies of RECORDING's streams as losses. */
struct feed *loss_feed_new(const struct runtime *runtime, const struct recording *recording,
			   u32 cpu);

/* Appends a made-up record to *BATCH, which may be NULL, and returns it to be given its payload. */
struct record *batch_add(struct batch **batch, u16 stream, u64 time, size_t payload_size);
