/* merge STREAMS RECORDS: prints the nanoseconds that merging takes for each record. */
#include "transport/merge.h"

#include "base/clock.h"

#include <stdio.h>

#define ROUND_RECORDS 100000 /* what a few milliseconds of a flood bring */

static struct error *discard(struct receiver *receiver, struct record *record, u32 cpu)
{
	return NULL;
}

/* Each record goes to a random stream, which is the heap's worst case. */
static void produce(struct queue *queues, size_t count, u64 *time)
{
	AUTO_FREE struct batch **batches = xcalloc(count, sizeof(*batches));

	for (size_t i = 0; i < ROUND_RECORDS; i++)
		batch_add(&batches[random() % count], 0, ++*time, 32);
	for (size_t i = 0; i < count; i++)
		queue_append(&queues[i], batches[i]);
}

int main(int argc, char **argv)
{
	size_t count = atol(argv[1]);
	AUTO_FREE struct queue *queues = xcalloc(count, sizeof(*queues));
	u64 time = 0, spent = 0;

	while (time < strtoull(argv[2], NULL, 10)) {
		produce(queues, count, &time);

		u64 start = clock_now();

		error_free(merge_queues(queues, count, &(u64){time + 1}, SIZE_MAX,
					&(struct receiver){discard}));
		spent += clock_now() - start;
	}
	printf("%f\n", (double)spent / (double)time);
}
