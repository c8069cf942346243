/*
 * What is written is read again: whole, cut anywhere, in parts, packed, and as perf would write it.
 */
#include "scratch.h"
#include "symbols/tasks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "output/value.h"
#include "perfdata/encode.h"
#include "perfdata/notes.h"
#include "perfdata/reader.h"
#include "perfdata/writer.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

/* A sink that describes each event in a line, and passes it on. */
struct transcript {
	struct sink sink;
	struct buffer text;
	u64 samples;
	bool cut_short;
};

static void transcript_deinit(struct transcript *transcript)
{
	buffer_deinit(&transcript->text);
}

static void add_frames(struct buffer *text, struct frames frames)
{
	buffer_add_text(text, " |");
	for (size_t i = 0; i < frames.count; i++)
		buffer_printf(text, " %llx", frames.addresses[i]);
}

static struct error *transcribe(struct sink *sink, const struct event *event)
{
	struct transcript *transcript = container_of(sink, struct transcript, sink);
	struct buffer *text = &transcript->text;
	const struct sample *sample = &event->sample;
	const struct mapping *mapping = &event->mapping;

	buffer_printf(text, "%d %u %u/%u %llu %s ", event->kind, event->cpu, event->pid, event->tid,
		      event->time, event->stream ? event->stream->name : "-");
	if (event->kind == EVENT_SAMPLE) {
		transcript->samples++;
		buffer_printf(text, "%llx %llu %d ", sample->ip, sample->period, sample->in_kernel);
		fields_add_json(&(struct json){text}, NULL, event->stream->format, sample->raw);
		add_frames(text, sample->kernel_frames);
		add_frames(text, sample->user_frames);
	} else if (event->kind == EVENT_MMAP) {
		buffer_printf(text, "%llx+%llx@%llx %s %u:%u %llu %u %u %.*s", mapping->start,
			      mapping->size, mapping->file_offset, mapping->path, mapping->major,
			      mapping->minor, mapping->inode, mapping->protection, mapping->flags,
			      mapping->build_id.size, mapping->build_id.bytes);
	} else if (event->kind == EVENT_COMM) {
		buffer_printf(text, "%s %d", event->comm.name, event->comm.is_exec);
	} else if (event->kind == EVENT_LOST) {
		buffer_printf(text, "%llu", event->lost);
	} else {
		buffer_printf(text, "%u/%u", event->parent.pid, event->parent.tid);
	}
	buffer_add_char(text, '\n');
	return sink_event(sink->next, event);
}

static const struct sink_ops transcript_ops = {.event = transcribe};

#define TRANSCRIPT(name) SCOPED(transcript_deinit) struct transcript name = {{&transcript_ops}}

static struct error *read_into(const char *path, struct transcript *transcript)
{
	AUTO(reader_free) struct reader *reader = NULL;

	TRY(reader_open(path, &reader));
	TRY(reader_replay(reader, &transcript->sink));
	transcript->cut_short = reader_recording(reader)->cut_short;
	return NULL;
}

static struct recording *make_recording(void)
{
	struct recording *recording = recording_new();
	struct format *format = format_new();
	struct field *state =
		format_append(format, &(struct field){"state", .kind = FIELD_ENUM, .size = 1,
						      .bit_offset = 1, .bit_size = 2});

	vector_push(&state->enumerators, {xstrdup("BUSY"), 1});
	format_append(format,
		      &(struct field){"pair", .size = 4, .element_size = 2, .is_signed = true});
	format_append(format, &(struct field){"data", .kind = FIELD_BYTES, .place = FIELD_DATA_LOC,
					      .size = 4});
	recording_add_stream(recording, "hidden", NULL)->is_internal = true;
	recording_add_stream(recording, "cycles", NULL)->has_stacks = true;
	recording_add_stream(recording, "bpf:plain", format_copy(format));
	recording_add_stream(recording, "bpf:stacked", format)->has_stacks = true;
	recording->host.name = xstrdup("somewhere");
	recording->wall_clock_offset = 12345;
	vector_push(&recording->command_line, xstrdup("weir"));
	vector_push(&recording->files, {xstrdup("/bin/known"), {2, "id"}});
	histogram_add(&recording_histogram(recording, "sizes")->counts, 4096);
	recording_set_total(recording, "late", 3);
	return recording;
}

static void make_sample(struct event *event, u64 *seed, u64 words[16])
{
	u32 data_size = next_random(seed) % 20, data_at = 20;
	struct sample *sample = &event->sample;

	for (size_t i = 0; i < 16; i++)
		words[i] = next_random(seed) >> 1;
	memcpy(&words[2], &(u32){data_size << 16 | data_at}, sizeof(u32));
	*sample = (struct sample){words[3], words[4], words[5] & 1};
	if (event->stream->format)
		sample->raw = (struct bytes){(u8 *)words, data_at + data_size + words[6] % 3};
	if (event->stream->has_stacks) {
		sample->kernel_frames = (struct frames){words + 8, words[7] % 3};
		sample->user_frames = (struct frames){words + 11, words[8] % 5};
	}
}

static void feed(struct sink *sink, struct recording *recording, u64 seed, u64 count, u64 interval)
{
	for (u64 i = 1; i <= count; i++) {
		u64 random = next_random(&seed), words[16];
		const struct stream *stream = recording->streams.items[1 + random % 3];
		struct event event = {(random >> 8) % 12, i % 4, 7 + i % 2, 7 + i % 3,
				      i * MILLISECOND};

		if (event.kind == EVENT_MMAP && random & 64) {
			event.mapping = (struct mapping){i, 2, 3, "/bin/x", {3, "abc"}, .flags = 2};
		} else if (event.kind == EVENT_MMAP) {
			event.mapping = (struct mapping){i, 2, 3, "/bin/seven", {}, 4, 5, 6, 7, 8};
		} else if (event.kind == EVENT_COMM) {
			event.comm.name = &"fifteen letters"[i % 16];
			event.comm.is_exec = random & 64;
		} else if (event.kind == EVENT_FORK || event.kind == EVENT_EXIT) {
			event.parent.pid = event.parent.tid = 7;
		} else if (event.kind == EVENT_LOST) {
			event.stream = random & 64 ? stream : NULL;
			event.lost = random;
		} else {
			event.kind = EVENT_SAMPLE;
			event.stream = stream;
			make_sample(&event, &seed, words);
		}
		assert_ok(sink_event(sink, &event));
		assert_ok(sink_advance(sink, event.time));
		if (interval && event.time % interval == 0)
			assert_ok(sink_epoch(sink, &(struct epoch){.results = recording}));
	}
}

/* Writes COUNT random events, and describes them in WRITTEN. The caller frees the writer. */
static struct sink *record(struct writer_options options, u64 seed, u64 count,
			   struct transcript *written)
{
	AUTO(recording_free) struct recording *recording = make_recording();
	AUTO(tasks_free) struct tasks *tasks = tasks_new(recording);

	tasks->stage.next = &written->sink;
	assert_ok(writer_new(&options, &written->sink.next));
	assert_ok(sink_begin(&written->sink, recording));
	feed(&tasks->stage, recording, seed, count, options.switching.interval);
	assert_ok(sink_end(&written->sink));
	return TAKE(written->sink.next);
}

static void assert_reads_as(const char *path, struct transcript *written)
{
	TRANSCRIPT(read);

	assert_ok(read_into(path, &read));
	assert_false(read.cut_short);
	assert_true(text_is(buffer_text(&read.text), buffer_text(&written->text)));
}

static void save(const char *path, const struct buffer *contents)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_ok(file_write_all(fd, path, contents->data, contents->size));
}

TEST(what_is_written_is_read)
{
	for (u64 seed = 0; seed < 8; seed++) {
		SCOPED(buffer_deinit) struct buffer bytes = {};
		TRANSCRIPT(written);

		sink_free(record((struct writer_options){.compression_level = seed % 2}, seed,
				 seed * seed * 150, &written));
		assert_reads_as("perf.data", &written);
		assert_ok(file_read("perf.data", GIB, &bytes));

		gzFile packed = gzopen("packed.gz", "w1");

		gzwrite(packed, bytes.data, bytes.size);
		gzclose(packed);
		assert_reads_as("packed.gz", &written);
	}
}

TEST(the_recording_is_read_with_its_events)
{
	AUTO(reader_free) struct reader *reader = NULL;
	TRANSCRIPT(events);

	sink_free(record((struct writer_options){}, 1, 10, &events));
	assert_ok(reader_open(NULL, &reader));

	const struct recording *recording = reader_recording(reader);

	assert_int_equal(recording->version, FILE_FORMAT_VERSION);
	assert_int_equal(recording->streams.count, 3);
	assert_int_equal(recording->wall_clock_offset, 12345);
	assert_string_equal(recording->host.name, "somewhere");
	assert_string_equal(recording->command_line.items[0], "weir");
	assert_string_equal(recording->files.items[0].path, "/bin/known");
	assert_int_equal(recording->files.items[0].build_id.size, 2);
	assert_ok(reader_replay(reader, &events.sink));
	assert_int_equal(recording_total(recording, "late"), 3);
	assert_int_equal(recording->histograms.items[0]->counts.buckets[histogram_bucket(4096)], 1);
}

/* Only a cut within the first attr leaves nothing to read. */
TEST(every_cut_gives_a_prefix_and_says_so)
{
	AUTO_CLOSE int errors = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);

	for (u32 level = 0; level <= 1; level++) {
		TRANSCRIPT(written);
		AUTO(sink_free)
		struct sink *writer = record((struct writer_options){NULL, level}, 5, 25, &written);
		size_t longest = written.text.size;

		for (u64 size = writer_size(writer); size--;) {
			TRANSCRIPT(read);

			assert_int_equal(truncate("perf.data", size), 0);
			dup2(nowhere, STDERR_FILENO);
			AUTO(error_free) struct error *error = read_into("perf.data", &read);
			dup2(errors, STDERR_FILENO);

			assert_true(error ? size < 330 : read.cut_short);
			assert_non_null(
				text_after(buffer_text(&written.text), buffer_text(&read.text)));
			assert_in_range(read.text.size, 0, longest);
			longest = read.text.size;
		}
	}
}

TEST(a_newer_version_is_refused_by_name)
{
	SCOPED(buffer_deinit) struct buffer bytes = {};
	TRANSCRIPT(events);

	sink_free(record((struct writer_options){}, 1, 10, &events));
	assert_ok(file_read("perf.data", GIB, &bytes));
	bytes.data[sizeof(struct file_header) + 16] = 99;
	save("perf.data", &bytes);
	assert_fails(read_into("perf.data", &events), "format version 99");
}

TEST(final_data_ends_the_raw_data)
{
	AUTO(recording_free) struct recording *recording = make_recording();

	for (u64 seed = 0; seed < 100; seed++) {
		SCOPED(buffer_deinit) struct buffer record = {};
		struct event event = {.stream = recording->streams.items[2]};
		u64 words[16];

		make_sample(&event, &(u64){seed}, words);
		encode_sample(&record, &event);

		struct bytes data =
			field_bytes(format_find(event.stream->format, "data"), event.sample.raw);

		assert_int_equal(record.size % 8, 0);
		assert_memory_equal(record.data + record.size - data.size, data.data, data.size);
	}
}

TEST(a_sample_too_large_for_a_record_loses_its_outer_frames)
{
	AUTO(recording_free) struct recording *recording = make_recording();
	SCOPED(buffer_deinit) struct buffer record = {};
	AUTO_FREE u64 *words = xcalloc(10000, sizeof(u64));
	struct sample sample = {.raw = {(u8 *)words, 80000},
				.kernel_frames = {words, 10000},
				.user_frames = {words, 10000}};

	encode_sample(&record,
		      &(struct event){.stream = recording->streams.items[3], .sample = sample});
	assert_in_range(record.size, 65000, MAX_RECORD_SIZE);
}

TEST(parts_hold_every_sample_once_and_old_ones_go)
{
	for (u64 most = 0; most <= 3; most += 3) {
		SCOPED(globfree) glob_t parts = {};
		TRANSCRIPT(written);
		TRANSCRIPT(read);

		sink_free(record((struct writer_options){most ? "few" : "all",
							 .switching.interval = 100 * MILLISECOND,
							 .max_parts = most},
				 1, 950, &written));
		assert_int_equal(glob(most ? "few*" : "all*", 0, NULL, &parts), 0);
		assert_int_equal(parts.gl_pathc, most ?: 10);
		for (size_t i = 0; i < parts.gl_pathc; i++)
			assert_ok(read_into(parts.gl_pathv[i], &read));
		assert_true(most || read.samples == written.samples);
		assert_false(read.cut_short);
		assert_true(text_ends_with(buffer_text(&read.text),
					   buffer_text(&written.text) + written.text.size - 1000));
	}
}

TEST(the_size_limit_holds_compressed_or_not)
{
	for (u32 level = 0; level <= 1; level++) {
		TRANSCRIPT(written);
		TRANSCRIPT(read);
		AUTO(sink_free)
		struct sink *writer =
			record((struct writer_options){NULL, level, 64 * KIB}, 1, 5000, &written);

		assert_true(sink_is_full(writer));
		assert_in_range(writer_size(writer), 64 * KIB, 68 * KIB);
		assert_ok(read_into("perf.data", &read));
		assert_false(read.cut_short);
		assert_non_null(text_after(buffer_text(&written.text), buffer_text(&read.text)));
	}
}

static struct error *drop_odd(struct sink *sink, const struct event *event)
{
	return event->time / MILLISECOND % 2 ? NULL : transcribe(sink, event);
}

static struct error *give_up(struct sink *sink, const struct event *event)
{
	return error_new("no further");
}

static struct error *rewrite(struct stored_part *old, struct sink *stage,
			     struct stored_part **fresh)
{
	AUTO(reader_free) struct reader *reader = NULL;

	TRY(stored_part_open(old, &reader));

	AUTO(sink_free) struct sink *rewriter = rewriter_new(old, reader_recording(reader));

	stage->next = rewriter;
	TRY(reader_replay(reader, stage));
	return rewriter_commit(rewriter, false, fresh);
}

TEST(a_rewrite_replaces_the_file_or_leaves_it_alone)
{
	SCOPED(globfree) glob_t files = {};
	TRANSCRIPT(written);
	TRANSCRIPT(kept);
	AUTO(sink_free) struct sink *writer = record((struct writer_options){}, 1, 200, &written);
	AUTO(stored_part_free) struct stored_part *old = writer_take_part(writer);
	AUTO(stored_part_free) struct stored_part *fresh = NULL;
	struct stat status;

	assert_non_null(old);
	assert_fails(rewrite(old, &(struct sink){&(struct sink_ops){.event = give_up}}, &fresh),
		     "no further");
	assert_reads_as("perf.data", &written);
	kept.sink.ops = &(struct sink_ops){.event = drop_odd};
	assert_ok(rewrite(old, &kept.sink, &fresh));
	assert_in_range(kept.samples, 1, written.samples - 1);
	assert_reads_as("perf.data", &kept);
	assert_int_equal(stat("perf.data", &status), 0);
	assert_int_equal(status.st_size, fresh->size);
	assert_int_equal(glob("{.weir,perf}*", GLOB_BRACE, NULL, &files), 0);
	assert_int_equal(files.gl_pathc, 1);
}

static void add_record(struct buffer *file, u32 type, const void *body, size_t size)
{
	size_t start = record_begin(file, type, 0);

	buffer_add(file, body, size);
	record_end(file, start);
}

/* The start of a pipe from a perf whose attr has grown. Its samples hold only a time. */
static struct buffer future_file(void)
{
	struct buffer file = {};
	struct {
		struct perf_event_attr known;
		u64 unknown[9];
	} attr = {
		{.type = PERF_TYPE_SOFTWARE, .size = sizeof(attr), .sample_type = PERF_SAMPLE_TIME},
		{1, 2, 3}};

	buffer_add_text(&file, PERF_MAGIC);
	buffer_add_value(&file, u64, sizeof(struct pipe_header));
	add_record(&file, RECORD_ATTR, &attr, sizeof(attr));
	return file;
}

static struct error *expect_next_time(struct sink *sink, const struct event *event)
{
	assert_int_equal(event->time, ++container_of(sink, struct transcript, sink)->samples);
	assert_string_equal(event->stream->name, "cpu-clock");
	return NULL;
}

/* Each of four rings is drained once a round, up to some moment of that round. */
TEST(perfs_rounds_come_out_in_time_order)
{
	SCOPED(buffer_deinit) struct buffer file = future_file();
	struct transcript read = {{&(struct sink_ops){.event = expect_next_time}}};
	u64 next[] = {1, 2, 3, 4}, seed = 1;

	for (u64 round = 0; round <= 50; round++) {
		for (size_t ring = 0; ring < ARRAY_SIZE(next); ring++) {
			u64 until = MIN(100 * round + next_random(&seed) % 100, 5000);

			for (; next[ring] <= until; next[ring] += ARRAY_SIZE(next))
				add_record(&file, PERF_RECORD_SAMPLE, &next[ring], sizeof(u64));
		}
		add_record(&file, RECORD_FINISHED_ROUND, NULL, 0);
	}
	add_record(&file, 60, "from a newer kernel", 16);
	add_record(&file, 160, "from a newer perf", 16);
	save("perf.data", &file);
	assert_ok(read_into("perf.data", &read));
	assert_int_equal(read.samples, 5000);
}

/* Newer perfs pad their compressed records, and a record may straddle two of them. */
TEST(aligned_compression_and_hardware_traces_are_passed)
{
	SCOPED(buffer_deinit) struct buffer file = future_file(), samples = {};
	struct transcript read = {{&(struct sink_ops){.event = expect_next_time}}};

	add_record(&file, RECORD_AUXTRACE, &(u64){24}, sizeof(u64));
	buffer_fill(&file, 1, 24);
	for (u64 time = 1; time <= 100; time++)
		add_record(&samples, PERF_RECORD_SAMPLE, &time, sizeof(time));
	for (size_t done = 0; done < samples.size; done += 100) {
		u64 body[32];

		body[0] = ZSTD_compress(body + 1, 200, samples.data + done, 100, 1);
		add_record(&file, RECORD_COMPRESSED_ALIGNED, body, sizeof(u64) + body[0]);
	}
	save("perf.data", &file);
	assert_ok(read_into("perf.data", &read));
	assert_int_equal(read.samples, 100);
}

TEST(too_many_events_are_refused)
{
	SCOPED(buffer_deinit) struct buffer file = future_file();
	TRANSCRIPT(read);

	for (int i = 0; i < MAX_STREAMS; i++)
		add_record(&file, RECORD_ATTR, &(union attr){.bytes = {}}, ATTR_SIZE);
	save("perf.data", &file);
	assert_fails(read_into("perf.data", &read), "more than 16384 events");
}

static void assert_refused(u32 type, const void *body, size_t size, const char *reason)
{
	SCOPED(buffer_deinit) struct buffer file = future_file();
	TRANSCRIPT(read);

	add_record(&file, PERF_RECORD_COMM, "12345678name", sizeof("12345678name"));
	add_record(&file, type, body, size);
	save("perf.data", &file);
	assert_fails(read_into("perf.data", &read), reason);
}

TEST(what_cannot_be_read_is_refused_by_name)
{
	assert_refused(99, "samples, perhaps", 16, "unknown type 99");
	assert_refused(PERF_RECORD_SAMPLE, NULL, 0, "damaged");
	assert_refused(RECORD_COMPRESSED, "this is not zstd", 16, "zstd");
	assert_refused(RECORD_TRACING_DATA, &(u32){~0U}, sizeof(u32), "64");
	assert_refused(RECORD_STAT_CONFIG, NULL, 0, "perf stat");
}

RUN_TESTS(scratch_test(what_is_written_is_read),
	  scratch_test(the_recording_is_read_with_its_events),
	  scratch_test(every_cut_gives_a_prefix_and_says_so),
	  scratch_test(a_newer_version_is_refused_by_name),
	  scratch_test(final_data_ends_the_raw_data),
	  scratch_test(a_sample_too_large_for_a_record_loses_its_outer_frames),
	  scratch_test(parts_hold_every_sample_once_and_old_ones_go),
	  scratch_test(the_size_limit_holds_compressed_or_not),
	  scratch_test(a_rewrite_replaces_the_file_or_leaves_it_alone),
	  scratch_test(perfs_rounds_come_out_in_time_order),
	  scratch_test(aligned_compression_and_hardware_traces_are_passed),
	  scratch_test(too_many_events_are_refused),
	  scratch_test(what_cannot_be_read_is_refused_by_name))
