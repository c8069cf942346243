/* Merges queues of records, each sorted by time, into one order. */
#pragma once

#include "transport/feed.h"

/* Batches in a row. Zeroed, it is empty. */
struct queue {
	struct batch *first;
	struct batch *last;
	size_t position; /* of the next record in `first` */
	size_t released; /* bytes of batches that the merge has freed; for the owner to reset */
	u32 cpu;
};

/* Appends BATCH and those that follow it. */
void queue_append(struct queue *queue, struct batch *batch);
void queue_deinit(struct queue *queue);

/* The receiver may change the record, which is gone afterwards. */
struct receiver {
	struct error *(*receive)(struct receiver *receiver, struct record *record, u32 cpu);
};

/*
 * Hands over the records from before *UNTIL, oldest first. If they are more than AT_MOST, it stops
 * there and lowers *UNTIL to the time that it has reached.
 */
struct error *merge_queues(struct queue *queues, size_t count, u64 *until, size_t at_most,
			   struct receiver *receiver);
