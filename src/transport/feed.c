#include "transport/feed.h"

#include "base/clock.h"

#define PREFETCH_DISTANCE KIB

struct record *batch_add(struct batch **batch, u16 stream, u64 time, size_t payload_size)
{
	size_t used = *batch ? (*batch)->size : 0;
	size_t span = sizeof(struct record) + ROUND_UP(payload_size, 8);

	if (!*batch || ROUND_UP(used + span, 4 * KIB) > ROUND_UP(used, 4 * KIB))
		*batch = xrealloc(*batch, 1, sizeof(**batch) + ROUND_UP(used + span, 4 * KIB));
	**batch = (struct batch){.size = used + span};

	struct record *record = (struct record *)((*batch)->records + used);

	*record = (struct record){
		.time = time,
		.span = span,
		.size = span,
		.stream = stream,
		.payload_size = payload_size,
	};
	return record;
}

struct ring_feed {
	struct feed feed;
	struct ring *ring;
	u64 mask;
	u64 secret;
};

/* A batch ends where the ring wraps, so that it is one copy. */
static enum feed_state take_from_ring(struct feed *feed, struct batch **batch, u64 *newest)
{
	const struct ring_feed *self = container_of(feed, struct ring_feed, feed);
	struct ring *ring = self->ring;
	u64 head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE), tail = ring->tail;
	u64 limit = MIN(tail + BATCH_LIMIT, (tail | self->mask) + 1), at = tail;

	while (at < MIN(head, limit)) {
		const struct record *record =
			(const struct record *)(ring->data + (at & self->mask));

		/* Another CPU wrote these lines, and each record's place depends on the last. */
		__builtin_prefetch(ring->data + (MIN(at + PREFETCH_DISTANCE, head) & self->mask));
		if (__atomic_load_n(&record->seal, __ATOMIC_ACQUIRE) != (at ^ self->secret))
			break;
		if (record->stream != STREAM_CANCELLED)
			*newest = record->time;
		at += record->span;
	}
	if (at > tail) {
		*batch = xmalloc(sizeof(**batch) + (at - tail));
		**batch = (struct batch){.size = at - tail};
		memcpy((*batch)->records, ring->data + (tail & self->mask), at - tail);
		__atomic_store_n(&ring->tail, at, __ATOMIC_RELEASE);
	}
	return at >= head ? FEED_EMPTY : at >= limit ? FEED_MORE : FEED_BLOCKED;
}

struct feed *ring_feed_new(const struct runtime *runtime, const struct ring_set *ring_set, u32 cpu)
{
	return &NEW(struct ring_feed, {take_from_ring, cpu, -1}, area_copy(&ring_set->rings, cpu),
		    ring_set->ring_size - 1, runtime->secret)
			->feed;
}

struct loss_feed {
	struct feed feed;
	const struct runtime *runtime;
	const struct recording *recording;
	u64 reported[];
};

/*
 * A loss stands where the gap began, so that no stage trusts what it knew across it. All of a batch
 * have the time of the first.
 */
static enum feed_state take_losses(struct feed *feed, struct batch **batch, u64 *newest)
{
	struct loss_feed *self = container_of(feed, struct loss_feed, feed);
	SCOPED(vector_deinit) VECTOR(struct loss) losses = {};
	u64 time = clock_now();

	vector_each(stream, &self->recording->streams) {
		u64 *reported = &self->reported[(*stream)->index];
		u64 count = runtime_cpu_tally(self->runtime, *stream, feed->cpu) - *reported;

		if (!count)
			continue;

		u64 since = runtime_take_loss_time(self->runtime, *stream, feed->cpu);

		time = MIN(time, since ?: time);
		*reported += count;
		vector_push(&losses, {*stream, count});
	}
	vector_each(loss, &losses)
		memcpy(batch_add(batch, STREAM_LOSS, *newest = time, sizeof(*loss))->payload, loss,
		       sizeof(*loss));
	return FEED_EMPTY;
}

struct feed *loss_feed_new(const struct runtime *runtime, const struct recording *recording,
			   u32 cpu)
{
	struct loss_feed *self = xcalloc(1, sizeof(*self) + recording->streams.count * sizeof(u64));

	*self = (struct loss_feed){{take_losses, cpu, -1}, runtime, recording};
	return &self->feed;
}
