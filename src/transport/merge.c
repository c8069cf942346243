#include "transport/merge.h"

#define NEVER UINT64_MAX

void queue_append(struct queue *queue, struct batch *batch)
{
	if (!batch)
		return;
	*(queue->first ? &queue->last->next : &queue->first) = batch;
	while (batch->next)
		batch = batch->next;
	queue->last = batch;
}

static void drop_first(struct queue *queue)
{
	AUTO_FREE struct batch *batch = queue->first;

	queue->first = batch->next;
	queue->position = 0;
	queue->released += batch->size;
}

void queue_deinit(struct queue *queue)
{
	while (queue->first)
		drop_first(queue);
}

static struct record *front(const struct queue *queue)
{
	return (struct record *)(queue->first->records + queue->position);
}

/* The time of the queue's next real record, which is at the front afterwards. */
static u64 next_time(struct queue *queue)
{
	while (queue->first) {
		if (queue->position == queue->first->size)
			drop_first(queue);
		else if (front(queue)->stream == STREAM_CANCELLED)
			queue->position += front(queue)->span;
		else
			return front(queue)->time;
	}
	return NEVER;
}

struct contender {
	u64 time;
	struct queue *queue;
};

static void sift_down(struct contender *heap, size_t count, size_t at)
{
	struct contender moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].time < heap[child].time;
		if (moved.time <= heap[child].time)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

struct error *merge_queues(struct queue *queues, size_t count, u64 *until, size_t at_most,
			   struct receiver *receiver)
{
	AUTO_FREE struct contender *heap = xmalloc(count * sizeof(*heap));
	size_t size = 0;

	for (struct queue *queue = queues; queue < queues + count; queue++) {
		heap[size] = (struct contender){next_time(queue), queue};
		size += heap[size].time < *until;
	}
	for (size_t at = size / 2; at--;)
		sift_down(heap, size, at);

	while (size && heap->time < *until) {
		struct queue *queue = heap->queue;
		struct record *record = front(queue);

		if (!at_most--) {
			*until = heap->time;
			break;
		}
		queue->position += record->span;
		TRY(receiver->receive(receiver, record, queue->cpu));
		heap->time = next_time(queue);
		sift_down(heap, size, 0);
	}
	return NULL;
}
