#include "transport/sideband.h"

#include "base/clock.h"
#include "perfdata/decode.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* What the kernel lets any user lock for each CPU; a fork storm fills it in some 50 ms. */
#define RING_SIZE_LEAST (512 * KIB)
#define RING_SIZE_MOST (16 * MIB)

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control;
};

struct sideband {
	struct catalog catalog; /* describes the records to the decoder */
	VECTOR(int) events;
	u64 lost; /* by those that were closed */
	u64 ring_size;
	u32 cpu_count;
	struct perf_ring rings[];
};

/* What follows every record, given the sample type below. */
struct sample_id {
	u32 pid, tid;
	u64 time;
};

struct sideband_feed {
	struct feed feed;
	struct perf_event_mmap_page *control;
};

static void copy_out(const struct perf_event_mmap_page *control, u64 position, void *to,
		     size_t size)
{
	const u8 *data = (const u8 *)control + control->data_offset;
	size_t offset = position % control->data_size,
	       first = MIN(size, control->data_size - offset);

	memcpy(to, data + offset, first);
	memcpy((u8 *)to + first, data, size - first);
}

static enum feed_state take(struct feed *feed, struct batch **batch, u64 *newest)
{
	struct perf_event_mmap_page *control =
		container_of(feed, struct sideband_feed, feed)->control;
	u64 head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE), at = control->data_tail;

	while (at < head) {
		struct perf_event_header header;
		struct sample_id sample_id;

		copy_out(control, at, &header, sizeof(header));
		copy_out(control, at + header.size - sizeof(sample_id), &sample_id,
			 sizeof(sample_id));
		*newest = MAX(*newest, sample_id.time);
		copy_out(control, at,
			 batch_add(batch, STREAM_SIDEBAND, *newest, header.size)->payload,
			 header.size);
		at += header.size;
	}
	__atomic_store_n(&control->data_tail, at, __ATOMIC_RELEASE);
	return FEED_EMPTY;
}

struct sideband *sideband_new(u32 cpu_count, size_t ring_size)
{
	struct sideband *sideband =
		xcalloc(1, sizeof(*sideband) + cpu_count * sizeof(struct perf_ring));

	sideband->cpu_count = cpu_count;
	sideband->ring_size = MIN(MAX(ring_size, RING_SIZE_LEAST), RING_SIZE_MOST);
	catalog_init(&sideband->catalog);
	return sideband;
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	for (u32 cpu = 0; cpu < sideband->cpu_count; cpu++)
		if (sideband->rings[cpu].control)
			munmap(sideband->rings[cpu].control, getpagesize() + sideband->ring_size);
	vector_each(fd, &sideband->events)
		close(*fd);
	vector_deinit(&sideband->events);
	catalog_deinit(&sideband->catalog);
	free(sideband);
}

static struct error *give_ring(struct sideband *sideband, int fd, u32 cpu, feed_vector *feeds)
{
	struct perf_ring *ring = &sideband->rings[cpu];

	if (ring->control)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd)
			       ? error_errno(errno, "cannot share a perf ring")
			       : NULL;

	void *memory = mmap(NULL, getpagesize() + sideband->ring_size, PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_hint(
			error_errno(errno, "cannot map a perf ring"),
			"it takes %llu KiB of locked memory for each CPU; raise 'ulimit -l' or lower -m",
			(getpagesize() + sideband->ring_size) / KIB);
	*ring = (struct perf_ring){fd, memory};
	vector_push(feeds, &NEW(struct sideband_feed, {take, cpu, fd}, memory)->feed);
	return NULL;
}

struct error *sideband_watch(struct sideband *sideband, struct perf_event_attr attr,
			     struct perf_target target, feed_vector *feeds)
{
	int fd;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.read_format = PERF_FORMAT_LOST;
	attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = true;
	attr.sample_id_all = attr.use_clockid = attr.watermark = true;
	attr.clockid = CLOCK_MONOTONIC;
	attr.wakeup_watermark = sideband->ring_size / 8;

	if (!sideband->catalog.sources.count)
		TRY(catalog_add_source(&sideband->catalog, &attr, (struct cursor){}));
	TRY(perf_open(&attr, target, "the event that follows mappings and tasks", &fd));
	vector_push(&sideband->events, fd);
	return give_ring(sideband, fd, target.cpu, feeds);
}

/* Returns how many records it has lost. */
static u64 stop_event(int fd)
{
	struct {
		u64 value, lost;
	} counts;

	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	return read(fd, &counts, sizeof(counts)) == sizeof(counts) ? counts.lost : 0;
}

static bool owns_ring(const struct sideband *sideband, int fd)
{
	for (u32 cpu = 0; cpu < sideband->cpu_count; cpu++)
		if (sideband->rings[cpu].control && sideband->rings[cpu].fd == fd)
			return true;
	return false;
}

void sideband_shed(struct sideband *sideband)
{
	size_t kept = 0;

	vector_each(fd, &sideband->events) {
		u64 lost = stop_event(*fd);

		if (owns_ring(sideband, *fd)) {
			sideband->events.items[kept++] = *fd;
		} else {
			sideband->lost += lost;
			close(*fd);
		}
	}
	sideband->events.count = kept;
}

u64 sideband_stop(struct sideband *sideband)
{
	u64 lost = sideband->lost;

	vector_each(fd, &sideband->events)
		lost += stop_event(*fd);
	return lost;
}

bool sideband_decode(const struct sideband *sideband, const struct record *record,
		     struct event *event)
{
	struct bytes perf_record = {record->payload, record->payload_size};

	return decode_record(&sideband->catalog, perf_record, event) == DECODED_EVENT;
}
