/*
 * A feed's watermark is a time before which it will yield nothing more. A record is stamped after
 * its space is claimed, so a feed that is empty at some moment is complete up to that moment; one
 * that is not is complete up to its newest record. The merge runs up to the lowest watermark.
 */
#include "transport/drain.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define HELD_MAX (32 * MIB)
#define TRIM_INTERVAL (5 * SECOND)
#define STEP_RECORDS 32768
#define CPUS_PER_THREAD 4
#define THREADS_MAX 16
#define URGENT_PERIOD (20 * MILLISECOND)
#define DISCREET_PERIOD (150 * MILLISECOND) /* on an idle server, waking is all that weir costs */
#define NICENESS (-10) /* at -20, a task on the same CPU could wait 100 ms for its turn */
#define DOORBELL_RECORD 16

/* perf's own records are stamped a moment before they are written. */
#define SLACK (5 * MILLISECOND)
/* A record that stays open for longer no longer holds the others back, and will be late. */
#define PATIENCE (2 * SECOND)

/* One feed's side of the hand-over, under the drain's lock. */
struct intake {
	struct feed *feed;
	struct queue taken;
	size_t held; /* bytes, whether here or with the merge */
	u64 watermark;
};

struct worker {
	struct drain *drain;
	struct thread thread;
	size_t first, end; /* its intakes */
	int epoll;
};

struct drain {
	pthread_mutex_t lock;
	struct intake *intakes;
	struct queue *queues; /* the merge's side */
	size_t count;
	size_t held;
	bool is_short; /* a feed has been passed over for lack of memory */
	u64 merged;    /* the time that the merge has reached */
	u64 next_trim;
	u64 period;

	struct worker workers[THREADS_MAX];
	size_t worker_count;
	atomic_bool is_stopping;
	int ready; /* wakes the merge */
	int call;  /* wakes the workers */
	u64 *rung; /* the doorbell's positions */
	u64 *answered;
};

/*
 * When memory is short, each feed still gets its share, so that a flood costs the others nothing.
 * The one that the merge is waiting for gets more, or no memory would ever come free again.
 */
static bool has_room(struct drain *drain, const struct intake *intake)
{
	pthread_mutex_lock(&drain->lock);
	bool answer = drain->held < HELD_MAX || intake->held <= HELD_MAX / 4 / drain->count ||
		      intake->watermark <= drain->merged;

	drain->is_short |= !answer;
	pthread_mutex_unlock(&drain->lock);
	return answer;
}

static enum feed_state take_batch(struct drain *drain, struct intake *intake, u64 now)
{
	struct batch *batch = NULL;
	u64 watermark = 0;
	enum feed_state state = intake->feed->take(intake->feed, &batch, &watermark);

	if (state != FEED_MORE)
		watermark = MAX(watermark, now - MIN(now, state == FEED_EMPTY ? 0 : PATIENCE));
	pthread_mutex_lock(&drain->lock);
	if (batch) {
		intake->held += batch->size;
		drain->held += batch->size;
		queue_append(&intake->taken, batch);
	}
	intake->watermark = MAX(intake->watermark, watermark - MIN(watermark, SLACK));
	pthread_mutex_unlock(&drain->lock);
	return state;
}

struct pass {
	bool has_more;	/* another pass would find something at once */
	bool is_behind; /* some feed is not empty */
};

/* One batch from each, so that no ring waits for another's backlog. */
static struct pass take_batches(struct drain *drain, size_t first, size_t end)
{
	u64 now = clock_now();
	struct pass pass = {};

	for (struct intake *intake = drain->intakes + first; intake < drain->intakes + end;
	     intake++) {
		enum feed_state state =
			has_room(drain, intake) ? take_batch(drain, intake, now) : FEED_BLOCKED;

		pass.has_more |= state == FEED_MORE;
		pass.is_behind |= state != FEED_EMPTY;
	}
	return pass;
}

/* One ring is left unanswered: epoll forgets a wake-up if another worker has emptied the bell. */
static void answer_doorbell(struct drain *drain)
{
	pthread_mutex_lock(&drain->lock);
	u64 rung = __atomic_load_n(drain->rung, __ATOMIC_ACQUIRE);

	__atomic_store_n(drain->answered, rung - MIN(rung, DOORBELL_RECORD), __ATOMIC_RELEASE);
	pthread_mutex_unlock(&drain->lock);
}

static void work(void *argument)
{
	struct worker *worker = argument;
	struct drain *drain = worker->drain;
	struct epoll_event wake_ups[16];

	setpriority(PRIO_PROCESS, gettid(), NICENESS);
	while (!drain->is_stopping) {
		answer_doorbell(drain);
		for (int passes = 0; passes < 16; passes++)
			if (!take_batches(drain, worker->first, worker->end).has_more)
				break;
		eventfd_write(drain->ready, 1);
		if (!take_batches(drain, worker->first, worker->end).has_more)
			epoll_wait(worker->epoll, wake_ups, ARRAY_SIZE(wake_ups),
				   (int)(drain->period / MILLISECOND));
	}
}

static int watch(int epoll, int fd)
{
	struct epoll_event interest = {EPOLLIN | EPOLLET};

	return fd < 0 ? 0 : epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &interest);
}

static struct error *start_worker(struct drain *drain, size_t first, size_t end, int doorbell)
{
	struct worker *worker = &drain->workers[drain->worker_count++];

	*worker = (struct worker){drain, {}, first, end, epoll_create1(EPOLL_CLOEXEC)};

	bool failed = worker->epoll < 0 || watch(worker->epoll, doorbell) ||
		      watch(worker->epoll, drain->call);

	for (size_t i = first; i < end && !failed; i++)
		failed = watch(worker->epoll, drain->intakes[i].feed->wake_up);
	if (failed)
		return error_errno(errno, "cannot wait for the rings");
	return thread_start(&worker->thread, "weir-drain", work, worker);
}

static u64 *map_page(int fd, int protection, off_t page)
{
	void *memory = mmap(NULL, getpagesize(), protection, MAP_SHARED, fd, page * getpagesize());

	return memory == MAP_FAILED ? NULL : memory;
}

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(((const struct intake *)a)->feed->cpu,
		       ((const struct intake *)b)->feed->cpu);
}

struct error *drain_new(const feed_vector *feeds, int doorbell, enum drain_pace pace,
			struct drain **result)
{
	size_t count = feeds->count;
	struct drain *drain = *result = NEW(
		struct drain, .lock = PTHREAD_MUTEX_INITIALIZER, .count = count,
		.period = pace == PACE_URGENT ? URGENT_PERIOD : DISCREET_PERIOD,
		.next_trim = clock_now() + TRIM_INTERVAL,
		.intakes = xcalloc(count, sizeof(struct intake)),
		.queues = xcalloc(count, sizeof(struct queue)),
		.ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .call = eventfd(0, EFD_CLOEXEC),
		.answered = map_page(doorbell, PROT_READ | PROT_WRITE, 0),
		.rung = map_page(doorbell, PROT_READ, 1));

	if (drain->ready < 0 || drain->call < 0 || !drain->answered || !drain->rung)
		return error_errno(errno, "cannot wait for the rings");
	for (size_t i = 0; i < count; i++)
		drain->intakes[i].feed = feeds->items[i];
	qsort(drain->intakes, count, sizeof(*drain->intakes), compare_cpus);
	for (size_t i = 0; i < count; i++)
		drain->queues[i].cpu = drain->intakes[i].feed->cpu;

	/* Batches come and go by the thousand, and fresh pages would cost more than the copying. */
	mallopt(M_MMAP_THRESHOLD, 4 * BATCH_LIMIT);
	mallopt(M_TRIM_THRESHOLD, 16 * MIB);

	size_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
	size_t workers = MIN(ROUND_UP(cpus, CPUS_PER_THREAD) / CPUS_PER_THREAD, THREADS_MAX);

	for (size_t i = 0; i < workers; i++)
		TRY(start_worker(drain, count * i / workers, count * (i + 1) / workers, doorbell));
	if (pace == PACE_URGENT)
		setpriority(PRIO_PROCESS, gettid(), NICENESS);
	else if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
	return NULL;
}

static void stop_workers(struct drain *drain)
{
	drain->is_stopping = true;
	eventfd_write(drain->call, 1);
	while (drain->worker_count) {
		struct worker *worker = &drain->workers[--drain->worker_count];

		thread_join(&worker->thread);
		cleanup_descriptor(&worker->epoll);
	}
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	stop_workers(drain);
	for (size_t i = 0; i < drain->count; i++) {
		queue_deinit(&drain->intakes[i].taken);
		queue_deinit(&drain->queues[i]);
	}
	if (drain->answered)
		munmap(drain->answered, getpagesize());
	if (drain->rung)
		munmap(drain->rung, getpagesize());
	cleanup_descriptor(&drain->ready);
	cleanup_descriptor(&drain->call);
	free(drain->intakes);
	free(drain->queues);
	free(drain);
}

int drain_descriptor(const struct drain *drain)
{
	return drain->ready;
}

/* Moves what has been taken to the merge's side, and returns the lowest watermark. */
static u64 collect(struct drain *drain)
{
	u64 watermark = clock_now();

	pthread_mutex_lock(&drain->lock);
	for (size_t i = 0; i < drain->count; i++) {
		queue_append(&drain->queues[i], TAKE(drain->intakes[i].taken.first));
		watermark = MIN(watermark, drain->intakes[i].watermark);
	}
	pthread_mutex_unlock(&drain->lock);
	return watermark;
}

/* Gives the workers back the memory of what has been merged. */
static void release(struct drain *drain, u64 merged)
{
	pthread_mutex_lock(&drain->lock);
	for (size_t i = 0; i < drain->count; i++) {
		drain->intakes[i].held -= drain->queues[i].released;
		drain->held -= drain->queues[i].released;
		drain->queues[i].released = 0;
	}

	bool may_go_on = drain->is_short && merged > drain->merged;

	drain->is_short &= !may_go_on;
	drain->merged = merged;
	pthread_mutex_unlock(&drain->lock);
	if (may_go_on)
		eventfd_write(drain->call, 1);
}

struct error *drain_step(struct drain *drain, struct receiver *receiver, u64 *reached)
{
	eventfd_t ignored;

	eventfd_read(drain->ready, &ignored);

	u64 watermark = *reached = collect(drain);

	TRY(merge_queues(drain->queues, drain->count, reached, STEP_RECORDS, receiver));
	release(drain, *reached);
	if (*reached < watermark) {
		eventfd_write(drain->ready, 1);
	} else if (watermark >= drain->next_trim) {
		/* Else one bad second would keep its backlog's memory for the rest of the run. */
		malloc_trim(0);
		drain->next_trim = watermark + TRIM_INTERVAL;
	}
	return NULL;
}

struct error *drain_finish(struct drain *drain, struct receiver *receiver)
{
	stop_workers(drain);
	for (u64 end = clock_now(), reached = 0;
	     reached < end && take_batches(drain, 0, drain->count).is_behind;)
		TRY(drain_step(drain, receiver, &reached));
	collect(drain);
	return merge_queues(drain->queues, drain->count, &(u64){UINT64_MAX}, SIZE_MAX, receiver);
}
