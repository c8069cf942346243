/* Stock perf prints a made-up sample of every tracepoint that the running kernel has. */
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

/* Every number is 1, and every string "\1". */
static struct error *write_sample(struct sink *writer, const struct stream *stream)
{
	const struct format *format = stream->format;
	AUTO_FREE u8 *raw = xcalloc(1, format->size + DYNAMIC_SIZE);

	raw[format->size] = 1;
	vector_each(field, &format->fields) {
		u32 base = field->place == FIELD_REL_LOC ? field->offset + sizeof(u32) : 0;

		if (field->place == FIELD_INLINE)
			raw[field->offset] = 1;
		else
			memcpy(raw + field->offset,
			       &(u32){DYNAMIC_SIZE << 16 | (format->size - base)}, 4);
	}
	return sink_event(writer,
			  &(struct event){EVENT_SAMPLE, 0, 1, 1, 1, stream,
					  .sample = {.period = 1,
						     .raw = {raw, format->size + DYNAMIC_SIZE}}});
}

TEST(perf_prints_every_tracepoint_without_complaint)
{
	AUTO(kernel_free) struct kernel *kernel = kernel_new();
	AUTO(recording_free) struct recording *recording = recording_new();
	AUTO(sink_free) struct sink *writer = NULL;
	int tracefs;
	struct error *error = kernel_tracefs(kernel, &tracefs);

	if (error || system("perf version >/dev/null 2>&1") != 0) {
		print_message("this needs perf, and root for tracefs\n");
		error_free(error);
		kernel_free(TAKE(kernel));
		recording_free(TAKE(recording));
		skip();
	}
	add_tracepoints(recording, tracefs);
	assert_ok(writer_new(&(struct writer_options){}, &writer));
	assert_ok(sink_begin(writer, recording));
	vector_each(stream, &recording->streams)
		assert_ok(write_sample(writer, *stream));
	assert_ok(sink_end(writer));

	int status = system("perf script -F trace:event,trace -i perf.data >out 2>errors;"
			    "grep -a 'FAILED TO PARSE\\|>.<' out >>errors;"
			    "grep -ac '^ *[a-zA-Z0-9_-]*:[a-zA-Z0-9_]*: ' out >count");
	AUTO_FREE char *errors = file_read_text("errors");
	AUTO_FREE char *count = file_read_text("count");

	assert_string_equal(errors, "");
	assert_int_equal(status, 0);
	assert_int_equal(strtoul(count, NULL, 10), recording->streams.count);
}

RUN_TESTS(scratch_test(perf_prints_every_tracepoint_without_complaint))
