#include "perfdata/decode.h"

#include "perfdata/deferred.h"

#include <sys/mman.h>

/* Newer than the oldest system headers that weir builds with. */
#define READ_FORMAT_LOST (1U << 4)
#define BRANCH_HARDWARE_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_LOST_TO_FILTER (1U << 15)

#define SIDE_FIELDS                                                                    \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static u32 count_of(u64 bits)
{
	return __builtin_popcountll(bits);
}

static u64 read_if(struct cursor *body, bool is_there)
{
	return is_there ? cursor_read(body, u64) : 0;
}

/* All attrs of a file put the id in one place. NULL if the id is unknown. */
static const struct file_event *find_source(const struct catalog *catalog, struct cursor body,
					    bool is_sample)
{
	const struct file_event *first = catalog->sources.items[0];
	u64 type = first->attr.sample_type;
	bool is_at_edge = type & PERF_SAMPLE_IDENTIFIER;
	u64 before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	u64 after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	if (catalog->sources.count == 1 || !(is_at_edge || type & PERF_SAMPLE_ID) ||
	    !(is_sample || first->attr.sample_id_all))
		return first;

	size_t distance =
		is_at_edge ? 0 : sizeof(u64) * count_of(type & (is_sample ? before : after));

	cursor_take(&body, is_sample ? distance : body.left - distance - sizeof(u64));

	u64 id = cursor_read(&body, u64);

	return table_get(&catalog->by_id, id) ?: is_sample && id ? NULL : first;
}

static void skip_counters(struct cursor *body, u64 format)
{
	u32 times = count_of(format &
			     (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	u32 each = 1 + count_of(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
	u64 count = format & PERF_FORMAT_GROUP ? cursor_read(body, u64) : 1;

	cursor_take_array(body, times, sizeof(u64));
	cursor_take_array(body, count, each * sizeof(u64));
}

/* Markers divide a chain by where its addresses lie. Those of guests are left out. */
static void read_chain(struct cursor *body, struct sample *sample)
{
	u64 count = cursor_read(body, u64);
	const u64 *chain = cursor_take_array(body, count, sizeof(u64));
	struct frames *side = sample->in_kernel ? &sample->kernel_frames : &sample->user_frames;

	if (chain && count >= 2 && chain[count - 2] == CONTEXT_DEFERRED) {
		count -= 2;
		sample->user_frames = (struct frames){chain + count, 2};
	}
	for (u64 start = 0, end; chain && start < count; start = end + 1) {
		for (end = start; end < count && chain[end] < PERF_CONTEXT_MAX;)
			end++;
		if (side && end > start)
			*side = (struct frames){chain + start, end - start};
		if (end < count)
			side = chain[end] == PERF_CONTEXT_KERNEL ? &sample->kernel_frames
			       : chain[end] == PERF_CONTEXT_USER ? &sample->user_frames
								 : NULL;
	}
}

static void skip_branches(struct cursor *body, u64 type)
{
	u64 count = cursor_read(body, u64);

	read_if(body, type & BRANCH_HARDWARE_INDEX);
	cursor_take_array(body, count, (type & BRANCH_COUNTERS ? 4 : 3) * sizeof(u64));
}

static void read_user_state(struct cursor *body, const struct perf_event_attr *attr,
			    struct user_state *user)
{
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(body, attr->branch_sample_type);

	u64 abi = read_if(body, attr->sample_type & PERF_SAMPLE_REGS_USER);
	u64 mask = abi ? attr->sample_regs_user : 0;
	const void *registers = cursor_take_array(body, count_of(mask), sizeof(u64));
	struct cursor stack = cursor_split(body, cursor_read(body, u64));
	u64 used = read_if(body, stack.left);

	if (mask && !body->overrun && (uintptr_t)registers % sizeof(u64) == 0)
		*user = (struct user_state){mask,
					    registers,
					    abi == PERF_SAMPLE_REGS_ABI_32,
					    {stack.at, MIN(used, stack.left)}};
}

static void read_task(struct cursor *body, struct event *event)
{
	event->pid = cursor_read(body, u32);
	event->tid = cursor_read(body, u32);
}

static void read_sample(struct cursor *body, const struct perf_event_attr *attr, u16 misc,
			struct event *event)
{
	struct sample *sample = &event->sample;
	u64 type = attr->sample_type;

	sample->in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	read_if(body, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = read_if(body, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID)
		read_task(body, event);
	event->time = read_if(body, type & PERF_SAMPLE_TIME);
	read_if(body, type & PERF_SAMPLE_ADDR);
	read_if(body, type & PERF_SAMPLE_ID);
	read_if(body, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		event->cpu = cursor_read(body, u64);
	sample->period = type & PERF_SAMPLE_PERIOD ? cursor_read(body, u64)
			 : attr->freq		   ? 1
						   : attr->sample_period;
	if (type & PERF_SAMPLE_READ)
		skip_counters(body, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		read_chain(body, sample);
	if (type & PERF_SAMPLE_RAW) {
		struct cursor raw = cursor_split(body, cursor_read(body, u32));

		sample->raw = (struct bytes){raw.at, raw.left};
	}
	if (type & PERF_SAMPLE_STACK_USER)
		read_user_state(body, attr, &sample->user);
}

static void read_side_fields(struct cursor body, const struct perf_event_attr *attr,
			     struct event *event)
{
	u64 type = attr->sample_id_all ? attr->sample_type & SIDE_FIELDS : 0;

	if (!cursor_take(&body, body.left - count_of(type) * sizeof(u64)))
		return;
	if (type & PERF_SAMPLE_TID)
		read_task(&body, event);
	event->time = read_if(&body, type & PERF_SAMPLE_TIME);
	read_if(&body, type & PERF_SAMPLE_ID);
	read_if(&body, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		event->cpu = cursor_read(&body, u64);
}

static void read_mapping(struct cursor *body, struct perf_event_header header, struct event *event)
{
	struct mapping *mapping = &event->mapping;

	event->kind = EVENT_MMAP;
	read_task(body, event);
	mapping->start = cursor_read(body, u64);
	mapping->size = cursor_read(body, u64);
	mapping->file_offset = cursor_read(body, u64);
	mapping->protection =
		PROT_READ | (header.misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
	if (header.type == PERF_RECORD_MMAP2) {
		if (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			u8 size = cursor_read(body, u32);

			mapping->build_id.size = MIN(size, BUILD_ID_MAX);
			cursor_copy(body, mapping->build_id.bytes, BUILD_ID_MAX);
		} else {
			mapping->major = cursor_read(body, u32);
			mapping->minor = cursor_read(body, u32);
			mapping->inode = cursor_read(body, u64);
			cursor_take(body, sizeof(u64));
		}
		mapping->protection = cursor_read(body, u32);
		mapping->flags = cursor_read(body, u32);
	}
	mapping->path = cursor_string(body);
}

static void read_fork_or_exit(struct cursor *body, u32 type, struct event *event)
{
	event->kind = type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
	event->pid = cursor_read(body, u32);
	event->parent.pid = cursor_read(body, u32);
	event->tid = cursor_read(body, u32);
	event->parent.tid = cursor_read(body, u32);
}

/* False for a record that has no event. */
static bool read_side_event(const struct catalog *catalog, struct cursor *body,
			    struct perf_event_header header, struct event *event)
{
	const struct file_event *source = find_source(catalog, *body, false);

	read_side_fields(*body, &source->attr, event);
	switch (header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_mapping(body, header, event);
		return true;
	case PERF_RECORD_COMM:
		event->kind = EVENT_COMM;
		read_task(body, event);
		event->comm.name = cursor_string(body);
		event->comm.is_exec = header.misc & PERF_RECORD_MISC_COMM_EXEC;
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		read_fork_or_exit(body, header.type, event);
		return true;
	case RECORD_DEFERRED_CHAIN:
		event->kind = EVENT_SAMPLE;
		event->sample.period = cursor_read(body, u64);
		read_chain(body, &event->sample);
		return true;
	case PERF_RECORD_LOST:
		event->kind = EVENT_LOST;
		event->stream = catalog_stream(catalog, cursor_read(body, u64));
		event->lost = cursor_read(body, u64);
		return true;
	case PERF_RECORD_LOST_SAMPLES:
		event->kind = EVENT_LOST;
		event->stream = source->stream;
		event->lost = cursor_read(body, u64);
		/* Those without a time are perf's own sums of the losses that came before. */
		return event->time && !(header.misc & MISC_LOST_TO_FILTER);
	default:
		return false;
	}
}

enum decoded decode_record(const struct catalog *catalog, struct bytes record, struct event *event)
{
	struct cursor body = cursor_over(record.data, record.size);
	struct perf_event_header header = cursor_read(&body, struct perf_event_header);

	memset(event, 0, sizeof(*event));
	event->cpu = event->pid = event->tid = NO_TASK;
	if (header.type == PERF_RECORD_SAMPLE) {
		const struct file_event *source = find_source(catalog, body, true);

		if (!source || !source->stream)
			return DECODED_ORPHAN;
		event->kind = EVENT_SAMPLE;
		event->stream = source->stream;
		read_sample(&body, &source->attr, header.misc, event);
	} else if (!read_side_event(catalog, &body, header, event)) {
		return DECODED_NOTHING;
	}
	return body.overrun ? DECODED_DAMAGE : DECODED_EVENT;
}
