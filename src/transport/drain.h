/*
 * Empties the feeds on threads of its own, so that a slow sink does not fill the kernel's rings
 * until the memory set aside here is full too, and hands their records over in time order.
 */
#pragma once

#include "transport/merge.h"

struct drain;

/* How the calling thread, which takes the steps, competes with the workload for a CPU. */
enum drain_pace {
	PACE_URGENT,   /* it goes first, as it must keep up with all of the workload's threads */
	PACE_DISCREET, /* it preempts nobody, and is woken less often */
};

/*
 * Starts the threads, which wake up after a period or when DOORBELL rings. The feeds are borrowed.
 * *RESULT must always be freed.
 */
struct error *drain_new(const feed_vector *feeds, int doorbell, enum drain_pace pace,
			struct drain **result);
void drain_free(struct drain *drain);

/* An eventfd that is readable when there is a step to take: at least once a period. */
int drain_descriptor(const struct drain *drain);

/* Hands over a bounded number of records. Every record from before *REACHED has then come. */
struct error *drain_step(struct drain *drain, struct receiver *receiver, u64 *reached);

/* Stops the threads and hands over all that is left. Nothing may be writing to the feeds. */
struct error *drain_finish(struct drain *drain, struct receiver *receiver);
