#include "perfdata/reader.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "perfdata/decode.h"
#include "perfdata/deferred.h"
#include "perfdata/header.h"
#include "perfdata/notes.h"
#include "perfdata/records.h"
#include "perfdata/sorter.h"
#include "symbols/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define PROGRESS_STEP (8 * MIB)
#define LAST_KNOWN_KERNEL_RECORD RECORD_DEFERRED_CHAIN

struct reader {
	char *name;
	struct records records;
	struct catalog catalog;
	struct tasks *tasks;
	struct bytes record; /* the one that is next; empty at the end */
	struct buffer note;
	bool has_begun; /* the streams are settled */
	bool has_end_mark;

	u64 newest;
	u64 samples;
	u64 orphans;
	u32 unknown_type;
	bool has_hardware_trace;
	u64 next_progress; /* a position in the input */
};

static struct error *take_note(struct reader *reader)
{
	enum file_note kind;

	TRY(notes_gather(reader->record, &reader->note, &kind));
	if (kind == FILE_NOTE_NONE)
		return NULL;

	struct cursor body = cursor_over(reader->note.data, reader->note.size);
	AUTO(format_free) struct format *format = NULL;
	u64 id;

	reader->note.size = 0;
	reader->has_end_mark = kind == FILE_NOTE_END;
	if (kind != FILE_NOTE_FORMAT)
		return notes_parse(body, kind, reader->catalog.recording);
	TRY(notes_parse_format(body, &id, &format));

	struct stream *stream = catalog_stream(&reader->catalog, id);

	if (stream && !stream->format && !reader->has_begun)
		stream->format = TAKE(format);
	return NULL;
}

/* The data follows its record. weir's own files have their formats in notes as well. */
static struct error *take_tracing_data(struct reader *reader, u32 size)
{
	struct input *input = &reader->records.input;
	struct bytes data;

	if (size > MAX_SECTION_SIZE)
		return error_new("its tracepoint formats exceed %s",
				 show_size(MAX_SECTION_SIZE).text);
	TRY(input_peek(input, size, &data));
	input_consume(input, data.size);
	reader->records.is_cut |= data.size < size;
	if (data.size < size || reader->has_begun || reader->catalog.recording->version)
		return NULL;
	return catalog_add_feature(&reader->catalog, HEADER_TRACING_DATA,
				   cursor_over(data.data, data.size));
}

/* A record of perf's own, rather than of the kernel. */
static struct error *take_description(struct reader *reader)
{
	struct cursor whole = cursor_over(reader->record.data, reader->record.size), body = whole;
	u32 type = cursor_read(&body, struct perf_event_header).type;
	struct catalog *catalog = &reader->catalog;

	if (type == RECORD_EVENT_TYPE)
		return take_note(reader);
	if (type == RECORD_TRACING_DATA)
		return take_tracing_data(reader, cursor_read(&body, u32));
	if (type == RECORD_BUILD_ID)
		return catalog_add_build_id(catalog, &whole);
	if (type == RECORD_STAT_CONFIG)
		return catalog_add_feature(catalog, HEADER_STAT, body);
	if (type == RECORD_AUXTRACE) {
		reader->has_hardware_trace = true;
		return input_skip(&reader->records.input, cursor_read(&body, u64));
	}
	if (type > RECORD_COMPRESSED_ALIGNED)
		reader->unknown_type = type;
	if (reader->has_begun)
		return NULL;
	if (type == RECORD_ATTR) {
		struct perf_event_attr attr = catalog_read_attr(&body);

		return catalog_add_source(catalog, &attr, body);
	}
	if (type == RECORD_FEATURE) {
		u64 feature = cursor_read(&body, u64);

		return catalog_add_feature(catalog, feature, body);
	}
	if (type == RECORD_EVENT_UPDATE)
		catalog_update_event(catalog, body);
	return NULL;
}

static u32 next_type(const struct reader *reader)
{
	return ((const struct perf_event_header *)reader->record.data)->type;
}

static struct error *step(struct reader *reader)
{
	struct input *input = &reader->records.input;

	if (!reader->has_end_mark)
		return records_next(&reader->records, &reader->record);
	/* The trailer is read too, so that whoever writes it into a pipe gets no SIGPIPE. */
	reader->record.size = 0;
	TRY(input_skip(input, ~0ULL));
	reader->records.is_cut |= input->position < input->promised;
	return NULL;
}

static struct error *read_prologue(struct reader *reader, int fd)
{
	TRY(input_init(&reader->records.input, fd));
	TRY(header_read(&reader->records.input, &reader->catalog));
	TRY(step(reader));
	while (reader->record.size && next_type(reader) >= RECORD_ATTR) {
		TRY(take_description(reader));
		TRY(step(reader));
	}
	if (!reader->catalog.sources.count && !reader->record.size)
		return error_new("it was cut short before its first event");
	reader->has_begun = true;
	return catalog_complete(&reader->catalog);
}

static struct error *about(const struct reader *reader, struct error *error)
{
	return error_prefix(error, "cannot read %s", reader->name);
}

struct error *reader_open_descriptor(int fd, const char *name, struct reader **reader)
{
	int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (own < 0)
		return error_errno(errno, "cannot read %s", name);

	AUTO(reader_free)
	struct reader *fresh = NEW(struct reader, .name = xstrdup(name), .next_progress = ~0ULL);

	catalog_init(&fresh->catalog);
	fresh->tasks = tasks_new(fresh->catalog.recording);
	TRY(about(fresh, read_prologue(fresh, own)));
	*reader = TAKE(fresh);
	return NULL;
}

struct error *reader_open(const char *path, struct reader **reader)
{
	struct stat status;

	if (!path) {
		bool is_piped = !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode);

		path = is_piped && access("perf.data", F_OK) ? "-" : "perf.data";
	}
	if (text_is(path, "-") && isatty(STDIN_FILENO))
		return error_usage("standard input is a terminal, not a recording");
	if (text_is(path, "-"))
		return reader_open_descriptor(STDIN_FILENO, "standard input", reader);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		struct error *error = error_errno(errno, "cannot open %s", path);

		if (error->number == EACCES)
			return error_hint(error, "only the user who made a recording may read it");
		return error_hint(error,
				  "name a recording with -i, or make one with 'weir record'");
	}
	if (!fstat(fd, &status) && S_ISDIR(status.st_mode))
		return error_hint(
			error_new("cannot read %s: it is a directory", path),
			"after 'perf record --threads', pipe 'perf inject -i DIRECTORY -o -' into weir");
	return reader_open_descriptor(fd, path, reader);
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	records_deinit(&reader->records);
	tasks_free(reader->tasks);
	catalog_deinit(&reader->catalog);
	buffer_deinit(&reader->note);
	free(reader->name);
	free(reader);
}

const char *reader_name(const struct reader *reader)
{
	return reader->name;
}

struct recording *reader_recording(const struct reader *reader)
{
	return reader->catalog.recording;
}

void reader_show_progress(struct reader *reader)
{
	reader->next_progress = PROGRESS_STEP;
}

static void show_progress(struct reader *reader)
{
	const struct input *input = &reader->records.input;

	reader->next_progress = input->position + PROGRESS_STEP;
	if (input->size)
		log_status("reading %s: %llu%%", reader->name, 100 * input->position / input->size);
	else
		log_status("reading %s: %s", reader->name, show_size(input->position).text);
}

static struct error *deliver(struct reader *reader, struct sink *sink)
{
	u32 type = next_type(reader);
	struct event event;

	if (type == RECORD_FINISHED_ROUND)
		return sink_advance(sink, reader->newest);
	if (type >= RECORD_ATTR)
		return about(reader, take_description(reader));
	/* Only perf's files have these, and only they pass the stage that takes them out. */
	if (type == RECORD_DEFERRED_CHAIN && reader->catalog.recording->version)
		return NULL;
	switch (decode_record(&reader->catalog, reader->record, &event)) {
	case DECODED_EVENT:
		reader->samples += event.kind == EVENT_SAMPLE && event.stream;
		reader->newest = MAX(reader->newest, event.time);
		return sink_event(sink, &event);
	case DECODED_DAMAGE:
		return about(reader, error_new("the record that ends at byte %llu is damaged",
					       reader->records.input.position));
	case DECODED_ORPHAN:
		reader->orphans++;
		break;
	case DECODED_NOTHING:
		if (type > LAST_KNOWN_KERNEL_RECORD)
			reader->unknown_type = type;
	}
	return NULL;
}

/* Says what the events that were delivered do not show. */
static struct error *review(struct reader *reader)
{
	struct recording *recording = reader->catalog.recording;

	recording->cut_short |=
		reader->records.is_cut || (recording->version && !reader->has_end_mark);
	if (recording->cut_short)
		log_warning("%s was cut short, or is still being written: its end is missing",
			    reader->name);
	if (reader->orphans)
		log_warning("%s has %s samples of events that it does not describe", reader->name,
			    show_count(reader->orphans).text);
	if (reader->has_hardware_trace)
		log_warning("%s has a hardware trace (AUX data), which only perf decodes",
			    reader->name);
	if (reader->unknown_type && !reader->samples)
		return about(reader, error_hint(error_new("it has records of the unknown type %u, "
							  "and no samples beside them",
							  reader->unknown_type),
						"read it with the perf that wrote it"));
	if (reader->unknown_type)
		log_warning("%s has records of the unknown type %u, which were skipped",
			    reader->name, reader->unknown_type);
	return NULL;
}

struct error *reader_step(struct reader *reader, struct sink *sink, bool *is_done)
{
	*is_done = !reader->record.size;
	if (*is_done)
		return review(reader);
	TRY(deliver(reader, sink));

	struct error *error = step(reader);

	if (unlikely(error))
		return about(reader, error);
	if (unlikely(reader->records.input.position >= reader->next_progress))
		show_progress(reader);
	return NULL;
}

static struct error *deliver_all(struct reader *reader, struct sink *sink)
{
	for (bool is_done = false; !is_done && !(reader->record.size && sink_is_full(sink));)
		TRY(reader_step(reader, sink, &is_done));
	return NULL;
}

struct error *reader_replay(struct reader *reader, struct sink *sink)
{
	const struct recording *recording = reader->catalog.recording;
	struct sink *tasks = &reader->tasks->stage;
	AUTO(sink_free) struct sink *joiner = recording->version ? NULL : chain_joiner_new(tasks);
	AUTO(sink_free) struct sink *sorter = joiner ? sorter_new(joiner) : NULL;

	tasks->next = sink;
	sink = sorter ?: tasks;
	TRY(sink_begin(sink, recording));

	struct error *error = deliver_all(reader, sink);

	log_status_clear();
	return error_first(error, sink_end(sink));
}
