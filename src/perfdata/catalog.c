#include "perfdata/catalog.h"

#include "perfdata/tracing_data.h"

#define MAX_IDS (4 << 20)
#define MAX_FILES (1 << 20)
#define KNOWN_READ_FORMATS 0x1f

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){recording_new()};
}

void catalog_deinit(struct catalog *catalog)
{
	vector_each(source, &catalog->sources)
		free(*source);
	vector_deinit(&catalog->sources);
	table_deinit(&catalog->by_id);
	recording_free(catalog->recording);
}

struct perf_event_attr catalog_read_attr(struct cursor *bytes)
{
	struct perf_event_attr attr = {};
	struct cursor ahead = *bytes;

	cursor_take(&ahead, offsetof(struct perf_event_attr, size));

	u32 size = cursor_read(&ahead, u32) ?: PERF_ATTR_SIZE_VER0;
	struct cursor stored = cursor_split(bytes, size);

	cursor_copy(&stored, &attr, MIN(size, sizeof(attr)));
	return attr;
}

static struct stream *add_stream(struct recording *recording, const struct perf_event_attr *attr)
{
	struct stream *stream = recording_add_stream(recording, NULL, NULL);

	stream->type = attr->type;
	stream->config = attr->config;
	stream->frequency = attr->freq ? attr->sample_freq : 0;
	stream->period = attr->freq ? 0 : attr->sample_period;
	stream->has_stacks = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
	return stream;
}

struct error *catalog_add_source(struct catalog *catalog, const struct perf_event_attr *attr,
				 struct cursor ids)
{
	if (ids.overrun)
		return error_new("the description of an event is damaged");
	if (catalog->sources.count == MAX_STREAMS)
		return error_new("it has more than %d events", MAX_STREAMS);
	if (catalog->by_id.count + ids.left / sizeof(u64) > MAX_IDS)
		return error_new("it has more than %d event ids", MAX_IDS);
	if (attr->sample_type & PERF_SAMPLE_READ && attr->read_format & ~KNOWN_READ_FORMATS)
		return error_new("its samples hold counters in an unknown read_format, %#llx",
				 attr->read_format);

	struct file_event *source = *vector_push(&catalog->sources, NEW(struct file_event, *attr));

	if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY)
		source->stream = add_stream(catalog->recording, attr);
	while (ids.left >= sizeof(u64))
		table_put(&catalog->by_id, cursor_read(&ids, u64), source);
	return NULL;
}

struct stream *catalog_stream(const struct catalog *catalog, u64 id)
{
	const struct file_event *source = table_get(&catalog->by_id, id);

	return source ? source->stream : NULL;
}

static void replace(char **text, char *fresh)
{
	free(*text);
	*text = fresh;
}

static char *copy_text(struct cursor text)
{
	return xstrndup(text.left ? (const char *)text.at : "", text.left);
}

static char *read_string(struct cursor *body)
{
	return copy_text(cursor_split(body, cursor_read(body, u32)));
}

/* Events are described in the order of their attrs, but old files give them no ids. */
static void read_event_names(struct catalog *catalog, struct cursor *body)
{
	u32 count = cursor_read(body, u32);
	u32 attr_size = cursor_read(body, u32);

	for (u32 i = 0; i < count && i < catalog->sources.count; i++) {
		cursor_take(body, attr_size);

		u32 id_count = cursor_read(body, u32);
		AUTO_FREE char *name = read_string(body);
		struct cursor ids = cursor_split(body, (u64)id_count * sizeof(u64));
		struct stream *stream = id_count ? catalog_stream(catalog, cursor_read(&ids, u64))
						 : catalog->sources.items[i]->stream;

		if (stream && *name)
			replace(&stream->name, TAKE(name));
	}
}

static void read_command_line(struct recording *recording, struct cursor *body)
{
	strings_deinit(&recording->command_line);
	for (u32 count = cursor_read(body, u32); count && body->left; count--)
		vector_push(&recording->command_line, read_string(body));
}

struct error *catalog_add_build_id(struct catalog *catalog, struct cursor *records)
{
	struct perf_event_header header = cursor_read(records, struct perf_event_header);
	struct cursor record = cursor_split(records, header.size - sizeof(header));
	struct build_id_body body = cursor_read(&record, struct build_id_body);
	u16 mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct known_file file = {.in_kernel = mode == PERF_RECORD_MISC_KERNEL};

	if (record.overrun || (!file.in_kernel && mode != PERF_RECORD_MISC_USER))
		return NULL;
	if (catalog->recording->files.count == MAX_FILES)
		return error_new("it has more than %d build ids", MAX_FILES);
	file.path = copy_text(record);
	file.build_id.size =
		header.misc & MISC_BUILD_ID_SIZE ? MIN(body.size, BUILD_ID_MAX) : BUILD_ID_MAX;
	memcpy(file.build_id.bytes, body.bytes, file.build_id.size);
	vector_push(&catalog->recording->files, file);
	return NULL;
}

bool catalog_wants_feature(u64 feature)
{
	return feature <= HEADER_EVENT_NAMES || feature == HEADER_STAT ||
	       feature == HEADER_DIRECTORY || feature == HEADER_CLOCK;
}

struct error *catalog_add_feature(struct catalog *catalog, u64 feature, struct cursor body)
{
	struct recording *recording = catalog->recording;
	struct host *host = &recording->host;
	char **const strings[] = {
		[HEADER_HOSTNAME] = &host->name,
		[HEADER_RELEASE] = &host->release,
		[HEADER_VERSION] = &recording->written_by,
		[HEADER_ARCHITECTURE] = &host->architecture,
		[HEADER_CPU_MODEL] = &host->cpu_model,
	};

	if (feature < ARRAY_SIZE(strings) && strings[feature]) {
		replace(strings[feature], read_string(&body));
	} else if (feature == HEADER_TRACING_DATA) {
		return tracing_data_parse(body, recording);
	} else if (feature == HEADER_BUILD_ID) {
		while (body.left)
			TRY(catalog_add_build_id(catalog, &body));
	} else if (feature == HEADER_CPU_COUNTS) {
		host->cpus_possible = cursor_read(&body, u32);
		host->cpus_online = cursor_read(&body, u32);
	} else if (feature == HEADER_MEMORY) {
		host->memory_bytes = cursor_read(&body, u64) * KIB;
	} else if (feature == HEADER_COMMAND_LINE) {
		read_command_line(recording, &body);
	} else if (feature == HEADER_EVENT_NAMES) {
		read_event_names(catalog, &body);
	} else if (feature == HEADER_CLOCK) {
		struct clock_body moment = cursor_read(&body, struct clock_body);

		recording->wall_clock_offset = moment.wall_time - moment.event_time;
	} else if (feature == HEADER_STAT) {
		return error_hint(
			error_new("it holds the counts of 'perf stat record', not samples"),
			"read it with 'perf stat report'");
	} else if (feature == HEADER_DIRECTORY) {
		return error_hint(
			error_new("it is one file of the several of 'perf record --threads'"),
			"pipe 'perf inject -i DIRECTORY -o -' into weir");
	}
	return NULL;
}

void catalog_update_event(struct catalog *catalog, struct cursor body)
{
	u64 what = cursor_read(&body, u64);
	struct stream *stream = catalog_stream(catalog, cursor_read(&body, u64));

	if (stream && what == EVENT_UPDATE_NAME && !body.overrun)
		replace(&stream->name, copy_text(body));
}

static char *default_name(const struct stream *stream)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references",
					"cache-misses", "branches", "branch-misses", "bus-cycles"},
		[PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults",
					"context-switches", "cpu-migrations", "minor-faults",
					"major-faults"},
	};

	if (stream->type < ARRAY_SIZE(names) && stream->config < ARRAY_SIZE(names[0]))
		return xstrdup(names[stream->type][stream->config]);
	return xasprintf("type%u:%#llx", stream->type, stream->config);
}

struct error *catalog_complete(struct catalog *catalog)
{
	if (!catalog->sources.count)
		return error_new("it describes no events");
	vector_each(stream, &catalog->recording->streams)
		if (!(*stream)->name)
			(*stream)->name = default_name(*stream);
	return NULL;
}
