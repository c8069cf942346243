#include "perfdata/describe.h"

#include "base/clock.h"
#include "base/text.h"
#include "perfdata/encode.h"
#include "perfdata/notes.h"
#include "perfdata/tracing_data.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* STREAM points to each of the streams that the file declares. */
#define declared_each(stream, recording)           \
	vector_each(stream, &(recording)->streams) \
		if (!(*stream)->is_internal)

void description_deinit(struct description *description)
{
	interner_deinit(&description->known_paths);
	buffer_deinit(&description->build_ids);
}

static void add_string(struct buffer *out, const char *text)
{
	if (!text)
		return;

	size_t length = strlen(text), size = ROUND_UP(length + 1, sizeof(u32));

	buffer_add_value(out, u32, size);
	buffer_add(out, text, length);
	buffer_fill(out, 0, size - length);
}

static void add_attr(struct buffer *out, const struct stream *stream)
{
	union attr attr = encode_attr(stream);

	buffer_add(out, &attr, ATTR_SIZE);
}

static void add_event_names(struct buffer *out, const struct recording *recording)
{
	u32 count = 0;

	declared_each(stream, recording) count++;
	buffer_add(out, (u32[]){count, ATTR_SIZE}, 2 * sizeof(u32));
	declared_each(stream, recording)
	{
		add_attr(out, *stream);
		buffer_add_value(out, u32, 1);
		add_string(out, (*stream)->name);
		buffer_add_value(out, u64, stream_id(*stream));
	}
}

/* Appends nothing where nothing is known. */
static void add_feature(struct buffer *out, const struct description *description, u32 feature)
{
	const struct recording *recording = description->recording;
	const struct host *host = &recording->host;
	const char *const strings[] = {
		[HEADER_HOSTNAME] = host->name,
		[HEADER_RELEASE] = host->release,
		[HEADER_VERSION] = recording->written_by,
		[HEADER_ARCHITECTURE] = host->architecture,
		[HEADER_CPU_MODEL] = host->cpu_model,
	};

	if (feature == HEADER_TRACING_DATA) {
		tracing_data_add(out, recording);
	} else if (feature == HEADER_BUILD_ID) {
		buffer_add(out, description->build_ids.data, description->build_ids.size);
	} else if (feature == HEADER_CPU_COUNTS && host->cpus_possible) {
		buffer_add(out, (u32[]){host->cpus_possible, host->cpus_online}, 2 * sizeof(u32));
	} else if (feature == HEADER_MEMORY && host->memory_bytes) {
		buffer_add_value(out, u64, host->memory_bytes / KIB);
	} else if (feature == HEADER_COMMAND_LINE && recording->command_line.count) {
		buffer_add_value(out, u32, recording->command_line.count);
		vector_each(word, &recording->command_line)
			add_string(out, *word);
	} else if (feature == HEADER_EVENT_NAMES) {
		add_event_names(out, recording);
	} else if (feature == HEADER_SAMPLE_TIMES && description->last_sample_time) {
		buffer_add_value(out, u64, description->first_sample_time);
		buffer_add_value(out, u64, description->last_sample_time);
	} else if (feature == HEADER_COMPRESSION && description->compression_level) {
		/* Version, method, level, ratio, and the room that perf needs for one record. */
		u32 words[] = {0, COMPRESSION_ZSTD, description->compression_level, 1,
			       ROUND_UP(2 * COMPRESSION_STEP, 4096)};

		buffer_add(out, words, sizeof(words));
	} else if (feature == HEADER_CLOCK && recording->wall_clock_offset) {
		u64 now = clock_now();
		struct clock_body body = {1, CLOCK_MONOTONIC, now + recording->wall_clock_offset,
					  now};

		buffer_add(out, &body, sizeof(body));
	} else if (feature < ARRAY_SIZE(strings)) {
		add_string(out, strings[feature]);
	}
}

/* A feature that is too large for a record waits for the trailer. */
static void add_feature_record(struct buffer *out, const struct description *description,
			       u32 feature)
{
	size_t start = record_begin(out, RECORD_FEATURE, 0);

	buffer_add_value(out, u64, feature);

	size_t body = out->size;

	add_feature(out, description, feature);
	if (out->size == body || out->size - start > MAX_RECORD_SIZE)
		out->size = start;
	else
		record_end(out, start);
}

/* The data follows its record, whose size does not include it. */
static void add_tracing_record(struct buffer *out, const struct recording *recording)
{
	SCOPED(buffer_deinit) struct buffer data = {};

	tracing_data_add(&data, recording);
	if (!data.size)
		return;
	record_pad(&data, 0);

	size_t start = record_begin(out, RECORD_TRACING_DATA, 0);

	buffer_add_value(out, u32, data.size);
	record_end(out, start);
	buffer_add(out, data.data, data.size);
}

static void add_stream_records(struct buffer *out, const struct stream *stream)
{
	size_t start = record_begin(out, RECORD_ATTR, 0);

	add_attr(out, stream);
	buffer_add_value(out, u64, stream_id(stream));
	record_end(out, start);

	start = record_begin(out, RECORD_EVENT_UPDATE, 0);
	buffer_add(out, (u64[]){EVENT_UPDATE_NAME, stream_id(stream)}, 2 * sizeof(u64));
	record_add_name(out, stream->name);
	record_end(out, start);

	if (stream->format)
		notes_add_format(out, stream);
}

void describe_prologue(struct description *description, struct buffer *out)
{
	buffer_add_text(out, PERF_MAGIC);
	buffer_add_value(out, u64, sizeof(struct pipe_header));
	notes_add_padding(out);
	notes_add_version(out);
	declared_each(stream, description->recording) add_stream_records(out, *stream);
	for (u32 feature = HEADER_HOSTNAME; feature <= HEADER_LAST_WRITTEN; feature++)
		add_feature_record(out, description, feature);
	add_tracing_record(out, description->recording);
	describe_new_files(description, out);
}

/* Only a path's first build id is listed; those of its mappings are in their own records. */
static void add_build_id(struct description *description, const char *path,
			 const struct build_id *id, bool in_kernel)
{
	struct build_id_body body = {.machine = -1, .size = id->size};
	struct buffer *out = &description->build_ids;
	size_t known = description->known_paths.by_number.count;

	if (text_after(path, KERNEL_NAME))
		path = KERNEL_NAME;
	if (!id->size || intern(&description->known_paths, path, strlen(path)) < known)
		return;

	u16 mode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start = record_begin(out, RECORD_BUILD_ID, mode | MISC_BUILD_ID_SIZE);

	memcpy(body.bytes, id->bytes, id->size);
	buffer_add(out, &body, sizeof(body));
	record_add_name(out, path);
	record_end(out, start);
}

void describe_new_files(struct description *description, struct buffer *out)
{
	const struct recording *recording = description->recording;
	const struct buffer *records = &description->build_ids;
	size_t start = records->size;

	while (description->files_described < recording->files.count) {
		struct known_file *file = &recording->files.items[description->files_described++];

		add_build_id(description, file->path, &file->build_id, file->in_kernel);
	}
	if (records->size > start)
		buffer_add(out, records->data + start, records->size - start);
}

void describe_mapping(struct description *description, const struct event *event)
{
	add_build_id(description, event->mapping.path, &event->mapping.build_id,
		     event->pid == NO_TASK);
}

static void add_features(const struct description *description, struct buffer *out,
			 struct file_header *header)
{
	SCOPED(buffer_deinit) struct buffer bodies = {};
	SCOPED(vector_deinit) VECTOR(struct section) sections = {};

	for (u32 feature = HEADER_TRACING_DATA; feature <= HEADER_LAST_WRITTEN; feature++) {
		size_t start = bodies.size;

		add_feature(&bodies, description, feature);
		if (bodies.size == start)
			continue;
		vector_push(&sections, {start, bodies.size - start});
		header->features[0] |= 1ULL << feature;
	}
	vector_each(section, &sections) {
		section->offset +=
			header->data.offset + header->data.size + sections.count * sizeof(*section);
		buffer_add(out, section, sizeof(*section));
	}
	buffer_add(out, bodies.data, bodies.size);
}

struct file_header describe_trailer(const struct description *description, struct buffer *out)
{
	struct file_header header = {
		.size = sizeof(header),
		.attr_size = ATTR_SIZE + sizeof(struct section),
		.data = description->data,
	};
	u64 base = header.data.offset + header.data.size - out->size;

	memcpy(header.magic, PERF_MAGIC, sizeof(header.magic));
	add_features(description, out, &header);

	struct section ids = {base + out->size, sizeof(u64)};

	declared_each(stream, description->recording)
		buffer_add_value(out, u64, stream_id(*stream));
	header.attrs.offset = base + out->size;
	declared_each(stream, description->recording)
	{
		add_attr(out, *stream);
		buffer_add(out, &ids, sizeof(ids));
		ids.offset += sizeof(u64);
	}
	header.attrs.size = base + out->size - header.attrs.offset;
	return header;
}
