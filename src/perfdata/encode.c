#include "perfdata/encode.h"

#include "base/text.h"
#include "event/field_text.h"

#include <time.h>

/* Leaves room in a record for a stack of 127 frames and more. */
#define MAX_RAW_SIZE 64000

/* What every sample starts with: encode_attr's sample_type, in the kernel's order. */
struct sample_head {
	struct perf_event_header header;
	u64 id, ip;
	u32 pid, tid;
	u64 time;
	u32 cpu, reserved;
	u64 period;
} __attribute__((packed));

/* What every other record ends with. */
struct side_tail {
	u32 pid, tid;
	u64 time;
	u32 cpu, reserved;
	u64 id;
};

struct raw_prefix {
	u16 tracepoint;
	u8 is_binary; /* common_flags: see event/print_fmt.h */
	u8 preempt_count;
	u32 tid;
};

union attr encode_attr(const struct stream *stream)
{
	union attr attr;
	struct perf_event_attr *fields = memset(&attr, 0, sizeof(attr));

	fields->size = ATTR_SIZE;
	fields->type = stream->format ? PERF_TYPE_TRACEPOINT : stream->type;
	fields->config = stream->format ? stream_id(stream) : stream->config;
	fields->freq = stream->frequency != 0;
	fields->sample_period = stream->frequency ?: stream->period;
	fields->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			      PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			      (stream->has_stacks ? PERF_SAMPLE_CALLCHAIN : 0) |
			      (stream->format ? PERF_SAMPLE_RAW : 0);
	fields->sample_id_all = fields->use_clockid = 1;
	fields->mmap = fields->mmap2 = fields->comm = fields->comm_exec = fields->task = 1;
	fields->clockid = CLOCK_MONOTONIC;
	return attr;
}

static char *put(char *at, const void *data, size_t size)
{
	return (char *)memcpy(at, data, size) + size;
}

/* In at most ROOM words, which is at least 3; the outermost frames give way. */
static char *put_chain(char *at, const struct sample *sample, size_t room)
{
	const struct frames *sides[] = {&sample->kernel_frames, &sample->user_frames};
	static const u64 markers[] = {PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER};
	char *start = at;

	at += sizeof(u64);
	room -= 3;
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		size_t count = MIN(sides[i]->count, room);

		if (!count)
			continue;
		at = put(at, &markers[i], sizeof(u64));
		at = put(at, sides[i]->addresses, count * sizeof(u64));
		room -= count;
	}
	put(start, &(u64){(at - start) / sizeof(u64) - 1}, sizeof(u64));
	return at;
}

/* The field `data` if it is the last, both of the format and of the bytes in use. */
static const struct field *final_data(const struct format *format, struct bytes raw)
{
	const struct field *last = format->fields.count ? vector_last(&format->fields) : NULL;

	if (likely(!last || last->place != FIELD_DATA_LOC) || !text_is(last->name, "data"))
		return NULL;

	struct bytes data = field_bytes(last, raw);

	if (!data.size || data.data < raw.data + format->size)
		return NULL;
	for (const struct field *other = format->fields.items; other < last; other++) {
		struct bytes bytes = field_bytes(other, raw);

		if (bytes.size && bytes.data + bytes.size > data.data)
			return NULL;
	}
	return last;
}

/* Together with its u32 size, raw data fills whole words. */
static u32 padded_size(size_t size)
{
	return ROUND_UP(size + sizeof(u32), sizeof(u64)) - sizeof(u32);
}

static char *put_raw(char *at, const struct event *event, struct bytes raw)
{
	const struct format *format = event->stream->format;
	const struct field *field = final_data(format, raw);
	struct bytes data = field ? field_bytes(field, raw) : (struct bytes){};
	struct raw_prefix prefix = {stream_id(event->stream), .tid = event->tid};

	if (field) {
		prefix.is_binary = !field_is_text(field, raw);
		raw.size = data.data - raw.data;
	}

	u32 size = padded_size(MAX(raw.size + data.size, MIN(format->size, MAX_RAW_SIZE)));

	at = put(at, &size, sizeof(size));
	if (likely(raw.size))
		memcpy(at, raw.data, raw.size);
	memset(at + raw.size, 0, size - raw.size);
	put(at, &prefix, FORMAT_PREFIX);
	if (field) {
		/* Tools that take a payload from the end of the raw data need the padding first. */
		put(at + size - data.size, data.data, data.size);
		put(at + field->offset, &(u32){data.size << 16 | (size - data.size)}, sizeof(u32));
	}
	return at + size;
}

void encode_sample(struct buffer *out, const struct event *event)
{
	const struct stream *stream = event->stream;
	const struct sample *sample = &event->sample;
	struct bytes raw = {sample->raw.data, MIN(sample->raw.size, MAX_RAW_SIZE)};
	char *start = buffer_room(out, MAX_RECORD_SIZE), *at = start + sizeof(struct sample_head);

	if (stream->has_stacks) {
		size_t raw_size = stream->format ? MAX(raw.size, stream->format->size) : 0;
		size_t taken = sizeof(struct sample_head) + MIN(raw_size, MAX_RAW_SIZE) + 16;

		at = put_chain(at, sample, (MAX_RECORD_SIZE - taken) / sizeof(u64));
	}
	if (stream->format)
		at = put_raw(at, event, raw);

	/* In place: a copy would read wide what has just been stored narrow, which stalls. */
	*(struct sample_head *)start = (struct sample_head){
		.header = {PERF_RECORD_SAMPLE,
			   sample->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
			   at - start},
		.id = stream_id(stream),
		.ip = sample->ip,
		.pid = event->pid,
		.tid = event->tid,
		.time = event->time,
		.cpu = event->cpu,
		.period = sample->period,
	};
	out->size += at - start;
}

static size_t begin_mapping(struct buffer *out, const struct event *event)
{
	const struct mapping *mapping = &event->mapping;
	const struct build_id *id = &mapping->build_id;
	u16 mode = event->pid == NO_TASK ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start = record_begin(out, PERF_RECORD_MMAP2,
				    mode | (id->size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));

	buffer_add(out, (u32[]){event->pid, event->tid}, 2 * sizeof(u32));
	buffer_add(out, (u64[]){mapping->start, mapping->size, mapping->file_offset},
		   3 * sizeof(u64));
	if (id->size) {
		buffer_add_value(out, u32, id->size);
		buffer_add(out, id->bytes, id->size);
		buffer_fill(out, 0, BUILD_ID_MAX - id->size);
	} else {
		buffer_add(out, (u32[]){mapping->major, mapping->minor}, 2 * sizeof(u32));
		buffer_add(out, (u64[]){mapping->inode, 0}, 2 * sizeof(u64));
	}
	buffer_add(out, (u32[]){mapping->protection, mapping->flags}, 2 * sizeof(u32));
	record_add_name(out, mapping->path);
	return start;
}

static size_t begin_comm(struct buffer *out, const struct event *event)
{
	size_t start = record_begin(out, PERF_RECORD_COMM,
				    event->comm.is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	buffer_add(out, (u32[]){event->pid, event->tid}, 2 * sizeof(u32));
	record_add_name(out, event->comm.name);
	return start;
}

static size_t begin_task(struct buffer *out, const struct event *event)
{
	bool is_fork = event->kind == EVENT_FORK;
	/* A process from before the recording has its mappings listed, and inherits none. */
	size_t start = record_begin(out, is_fork ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
				    is_fork && !event->time ? PERF_RECORD_MISC_FORK_EXEC : 0);

	buffer_add(out, (u32[]){event->pid, event->parent.pid, event->tid, event->parent.tid},
		   4 * sizeof(u32));
	buffer_add_value(out, u64, event->time);
	return start;
}

static size_t begin_loss(struct buffer *out, const struct event *event)
{
	size_t start = record_begin(out, PERF_RECORD_LOST, 0);

	buffer_add_value(out, u64, event->stream ? stream_id(event->stream) : 0);
	buffer_add_value(out, u64, event->lost);
	return start;
}

void encode_side_event(struct buffer *out, const struct event *event, const struct stream *owner)
{
	size_t start = event->kind == EVENT_MMAP   ? begin_mapping(out, event)
		       : event->kind == EVENT_COMM ? begin_comm(out, event)
		       : event->kind == EVENT_LOST ? begin_loss(out, event)
						   : begin_task(out, event);
	struct side_tail tail = {event->pid, event->tid, event->time,
				 event->cpu, 0,		 stream_id(owner)};

	record_pad(out, start);
	buffer_add(out, &tail, sizeof(tail));
	record_end(out, start);
}
