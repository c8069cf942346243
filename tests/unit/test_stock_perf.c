/* What stock perf makes of the formats that weir writes, shown on made-up samples. */
#include "scratch.h"

#include "base/file.h"
#include "event/format_text.h"
#include "kernel/kernel.h"
#include "perfdata/writer.h"

#include <glob.h>

#define DYNAMIC_SIZE 64

static void add_tracepoints(struct recording *recording, int tracefs)
{
	AUTO_FREE char *folder = xasprintf("/proc/self/fd/%d/events/", tracefs);
	AUTO_FREE char *pattern = xasprintf("%s*/*/format", folder);
	SCOPED(globfree) glob_t paths = {};

	assert_int_equal(glob(pattern, 0, NULL, &paths), 0);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		AUTO_FREE char *text = file_read_text("%s", paths.gl_pathv[i]);
		char *name = paths.gl_pathv[i] + strlen(folder);
		struct format *format;

		*strchr(name, '/') = ':';
		*strchr(name, '/') = '\0';
		/* Probes come and go, and ftrace's own records cannot be hooked. */
		if (!text || !strncmp(name, "ftrace:", strlen("ftrace:")))
			continue;
		assert_ok(format_parse(text, &format, NULL));
		recording_add_stream(recording, name, format);
	}
}

static void write_sample(struct sink *writer, const struct stream *stream, const void *raw,
			 size_t size)
{
	struct event event = {
		EVENT_SAMPLE, 0, 1, 1, 1, stream, .sample = {.period = 1, .raw = {raw, size}}};

	assert_ok(sink_event(writer, &event));
}

/* Every number is 1, and every string "\1". */
static void write_ones(struct sink *writer, const struct stream *stream)
{
	const struct format *format = stream->format;
	AUTO_FREE u8 *raw = xcalloc(1, format->size + DYNAMIC_SIZE);

	raw[format->size] = 1;
	vector_each(field, &format->fields) {
		u32 base = field->place == FIELD_REL_LOC ? field->offset + sizeof(u32) : 0;
		u32 locator = DYNAMIC_SIZE << 16 | (format->size - base);

		if (field->place == FIELD_INLINE)
			raw[field->offset] = 1;
		else
			memcpy(raw + field->offset, &locator, sizeof(locator));
	}
	write_sample(writer, stream, raw, format->size + DYNAMIC_SIZE);
}

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	print_message("this needs %s\n", what);
	skip();
}

static bool has_perf(void)
{
	return !system("perf version >/dev/null 2>&1");
}

static bool has_tracefs(void)
{
	AUTO(kernel_free) struct kernel *kernel = kernel_new();
	AUTO(error_free) struct error *error = kernel_tracefs(kernel, &(int){0});

	return !error && !geteuid();
}

static struct sink *begin_writer(const struct recording *recording)
{
	struct sink *writer;

	assert_ok(writer_new(&(struct writer_options){}, &writer));
	assert_ok(sink_begin(writer, recording));
	return writer;
}

/* Ends WRITER, and returns what perf prints of its file. */
static char *perf_script(struct sink *writer)
{
	assert_ok(sink_end(writer));
	assert_int_equal(system("perf script -F trace:event,trace -i perf.data >out 2>errors"), 0);

	AUTO_FREE char *errors = file_read_text("errors");

	assert_string_equal(errors, "");
	return file_read_text("out");
}

TEST(perf_prints_every_tracepoint_of_this_kernel)
{
	require(has_perf() && has_tracefs(), "perf, and root for tracefs");

	AUTO(kernel_free) struct kernel *kernel = kernel_new();
	AUTO(recording_free) struct recording *recording = recording_new();
	int tracefs;

	assert_ok(kernel_tracefs(kernel, &tracefs));
	add_tracepoints(recording, tracefs);

	AUTO(sink_free) struct sink *writer = begin_writer(recording);

	vector_each(stream, &recording->streams)
		write_ones(writer, *stream);

	AUTO_FREE char *text = perf_script(writer);
	const char *rest = text;

	vector_each(stream, &recording->streams) {
		rest = strstr(rest, (*stream)->name);
		assert_non_null(rest);
	}
	assert_null(strstr(text, "FAILED TO PARSE"));
	assert_null(strstr(text, ">c<"));
}

TEST(perf_prints_untyped_data_as_text_or_in_hex)
{
	require(has_perf(), "perf");

	AUTO(recording_free) struct recording *recording = recording_new();
	struct stream *stream = recording_add_stream(recording, "bpf:any", format_new());

	format_append(stream->format, &(struct field){"data", .kind = FIELD_TEXT_OR_BYTES,
						      .place = FIELD_DATA_LOC, .size = 4});

	AUTO(sink_free) struct sink *writer = begin_writer(recording);

	write_sample(writer, stream, "01234567\14\0\5\0hello", 17);
	write_sample(writer, stream, "01234567\14\0\3\0\33\0\377", 15);

	AUTO_FREE char *text = perf_script(writer);

	assert_string_equal(text, "bpf:any: data=hello\nbpf:any: data=1b00ff");
}

RUN_TESTS(scratch_test(perf_prints_every_tracepoint_of_this_kernel),
	  scratch_test(perf_prints_untyped_data_as_text_or_in_hex))
