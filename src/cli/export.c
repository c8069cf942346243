/* `weir export`: writes a recording in another tool's format. */
#include "output/export/export.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/analyze.h"
#include "cli/commands.h"
#include "output/export/otlp.h"
#include "output/report/finding.h"

enum format_choice {
	FOLDED,
	PPROF,
	PERFETTO,
	OTLP,
};

static const char *const format_names[] = {"folded", "pprof", "perfetto", "otlp", NULL};

struct settings {
	string_vector inputs;
	const char *output;
	const char *format;
	const char *event;
	bool inlined_frames;
};

static struct error *choose_format(const struct settings *settings, size_t *format)
{
	if (!settings->format)
		return error_hint(error_usage("export needs a --format"),
				  "give folded, pprof, perfetto or otlp");
	TRY(error_prefix(parse_choice(settings->format, format_names, format), "--format"));
	if (*format >= PERFETTO && settings->event)
		return error_usage("--event does not apply to %s, which gets all events",
				   settings->format);
	if ((*format == PPROF || *format == OTLP) && text_is(settings->output ?: "-", "-") &&
	    isatty(STDOUT_FILENO))
		return error_hint(error_usage("%s is not for a terminal",
					      *format == PPROF ? "a pprof profile" : "OTLP"),
				  "name a file with -o");
	return NULL;
}

static struct error *choose_stream(const struct job *job, const char *name,
				   const struct stream **stream)
{
	const struct recording *recording = series_recording(&job->inputs);
	SCOPED(buffer_deinit) struct buffer names = {};

	vector_each(each, &recording->streams) {
		if (!name || text_is((*each)->name, name)) {
			*stream = *each;
			return NULL;
		}
		buffer_printf(&names, "%s%s", names.size ? ", " : "", (*each)->name);
	}
	if (!names.size)
		return error_new("%s has no events", job->input);
	return error_hint(error_new("%s has no event '%s'", job->input, name), "it has %s",
			  buffer_text(&names));
}

static void warn_if_empty(const struct job *job, const struct stream *stream)
{
	SCOPED(buffer_deinit) struct buffer why = {};

	if (!job->analysis->samples) {
		finding_add_recording(&why, job->analysis);
		log_warning("%s: %s", job->input, buffer_text(&why));
	} else if (stream && !job->analysis->profiles.items[stream->index].stacks.count) {
		log_warning("%s has no samples of %s; --event chooses another", job->input,
			    stream->name);
	}
}

struct span_file {
	struct span_output output;
	FILE *out;
	u64 spans;
};

static void write_spans(struct span_output *output, struct buffer *request, u64 spans)
{
	struct span_file *file = container_of(output, struct span_file, output);

	fwrite(request->data, 1, request->size, file->out);
	file->spans += spans;
}

static struct error *export_spans(struct job *job)
{
	struct span_file file = {{write_spans}, job->out};
	SCOPED(otlp_pairs_deinit) otlp_pairs resource = {};

	TRY(otlp_resource_init(&resource, NULL));
	TRY(job_analyze(job, &(struct analysis_options){}));
	export_otlp(&file.output, job->analysis, &resource);
	if (!file.spans)
		log_warning("%s has no slow windows", job->input);
	return job_finish(job);
}

static struct error *run(void *given, char **operands, int *status)
{
	const struct settings *settings = given;
	SCOPED(job_deinit) struct job job = {settings->output};
	const struct stream *stream = NULL;
	size_t format = 0;

	TRY(choose_format(settings, &format));
	TRY(job_read_paths(&job, &settings->inputs, operands));
	TRY(job_open_output(&job));
	if (format == OTLP)
		return export_spans(&job);
	if (format != PERFETTO)
		TRY(choose_stream(&job, settings->event, &stream));

	struct analysis_options options = {
		.symbols = {.inlined_frames = settings->inlined_frames,
			    .source_lines = format == PPROF},
		.needs_timeline = format != FOLDED,
		.ticks = stream,
	};

	TRY(job_analyze(&job, &options));
	warn_if_empty(&job, stream);
	if (job.out == stdout)
		log_status_clear();
	if (format == FOLDED)
		export_folded(job.out, job.analysis, stream);
	else if (format == PPROF)
		export_pprof(job.out, job.analysis, stream);
	else
		export_perfetto(job.out, job.analysis);
	return job_finish(&job);
}

#define AT(member) offsetof(struct settings, member)

static const struct option options[] = {
	{'i', "input", "FILE",
	 "the recording (default perf.data), or each of its parts; - is standard input", add_text,
	 AT(inputs)},
	{0, "format", "FORMAT", "folded, pprof, perfetto or otlp", set_text, AT(format)},
	{'o', "output", "FILE", "where to write (default standard output)", set_text, AT(output)},
	{'e', "event", "NAME", "for folded and pprof, the event (default the first)", set_text,
	 AT(event)},
	{0, "inline", NULL, "give inlined functions frames of their own", set_flag,
	 AT(inlined_frames)},
	{},
};

const struct command export_command = {
	.name = "export",
	.summary = "write a recording as folded stacks, or for pprof, Perfetto or OpenTelemetry",
	.operands = "[FILE...]",
	.examples = "# Blocked time, for flamegraph.pl or speedscope\n"
		    "weir export --format folded -e offcpu-time -o blocked.folded\n"
		    "# For go tool pprof, Pyroscope or Parca\n"
		    "weir export --format pprof -o profile.pb.gz\n"
		    "# For ui.perfetto.dev\n"
		    "weir export --format perfetto -o trace.json\n",
	.groups = (const struct option_group[]){{"Options", options}, {}},
	.settings_size = sizeof(struct settings),
	.run = run,
};
