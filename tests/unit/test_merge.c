#include "transport/merge.h"
#include "unit.h"

#define QUEUES 128

struct checker {
	struct receiver receiver;
	u64 time;
	u32 next_number[QUEUES];
	size_t count;
};

/* Each record is numbered within its queue, in `tid`. */
static struct error *check(struct receiver *receiver, struct record *record, u32 cpu)
{
	struct checker *checker = container_of(receiver, struct checker, receiver);

	assert_true(record->time >= checker->time);
	assert_int_equal(record->tid, checker->next_number[cpu]++);
	checker->time = record->time;
	checker->count++;
	return NULL;
}

/* Adds records up to a little past UNTIL, some with equal times and some cancelled. */
static size_t produce(struct queue *queue, u64 *time, u32 *number, u64 until, u64 *seed)
{
	struct batch *batch = NULL;
	u32 first = *number;

	while (*time <= until) {
		bool is_cancelled = next_random(seed) % 10 == 0;

		*time += next_random(seed) % (1 + queue->cpu * 10) +
			 (queue->cpu < 2 ? next_random(seed) % 9 : 0);
		batch_add(&batch, is_cancelled ? STREAM_CANCELLED : 0,
			  is_cancelled ? next_random(seed) : *time, next_random(seed) % 100)
			->tid = *number;
		*number += !is_cancelled;
	}
	queue_append(queue, batch);
	return *number - first;
}

TEST(every_record_comes_once_and_in_order)
{
	for (u64 start = 1; start <= 5; start++) {
		struct queue queues[QUEUES] = {};
		struct checker checker = {{check}};
		u64 seed = start, times[QUEUES] = {};
		u32 numbers[QUEUES] = {};
		size_t produced = 0;

		for (u64 watermark = 0; watermark < 20000; watermark += next_random(&seed) % 2000) {
			u64 reached = watermark;

			for (u32 i = 0; i < QUEUES; i++) {
				queues[i].cpu = i;
				produced += produce(&queues[i], &times[i], &numbers[i], watermark,
						    &seed);
			}
			assert_ok(merge_queues(queues, QUEUES, &reached, next_random(&seed) % 3000,
					       &checker.receiver));
			assert_in_range(reached, checker.time, watermark);
			checker.time = reached; /* the promise: nothing earlier is still to come */
		}
		assert_ok(merge_queues(queues, QUEUES, &(u64){UINT64_MAX}, SIZE_MAX,
				       &checker.receiver));
		assert_int_equal(checker.count, produced);
	}
}

#define RING_SIZE 256
#define SECRET 0x8123456789abcdefULL

static struct record *claim(struct ring *ring, u64 time, u16 span)
{
	struct record *record = (struct record *)(ring->data + ring->head % RING_SIZE);

	*record = (struct record){.seal = ring->head, .time = time, .span = span};
	ring->head += span;
	return record;
}

static void expect_batch(struct feed *feed, enum feed_state state, size_t size, u64 time)
{
	AUTO_FREE struct batch *batch = NULL;
	u64 newest = 0;

	assert_int_equal(feed->take(feed, &batch, &newest), state);
	assert_int_equal(batch ? batch->size : 0, size);
	assert_int_equal(newest, time);
}

TEST(a_ring_yields_only_sealed_records)
{
	static _Alignas(64) u8 memory[sizeof(struct ring) + 2 * RING_SIZE];
	struct ring *ring = (struct ring *)memory;
	struct ring_set ring_set = {{.memory = memory}, RING_SIZE};
	AUTO_FREE struct feed *feed =
		ring_feed_new(&(struct runtime){.secret = SECRET}, &ring_set, 0);

	claim(ring, 1, 80)->seal ^= SECRET;

	struct record *open = claim(ring, 2, 80);

	claim(ring, 3, 96)->seal ^= SECRET;
	expect_batch(feed, FEED_BLOCKED, 80, 1);
	open->seal ^= SECRET;
	expect_batch(feed, FEED_EMPTY, 176, 3);

	/* Claimed, but still holding the sealed record of the previous lap. */
	ring->head += 200;
	expect_batch(feed, FEED_BLOCKED, 0, 0);
	ring->head -= 200;
	claim(ring, 4, 200)->seal ^= SECRET;
	expect_batch(feed, FEED_EMPTY, 200, 4);

	/* One that runs into the slack, and one after the wrap. */
	claim(ring, 5, 120)->seal ^= SECRET;
	claim(ring, 6, 40)->seal ^= SECRET;
	expect_batch(feed, FEED_MORE, 120, 5);
	expect_batch(feed, FEED_EMPTY, 40, 6);
}

RUN_TESTS(cmocka_unit_test(every_record_comes_once_and_in_order),
	  cmocka_unit_test(a_ring_yields_only_sealed_records))
