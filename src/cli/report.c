/* `weir report`: says what a recording shows. */
#include "cli/report.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "expr/expression.h"
#include "output/report/groups.h"
#include "output/report/report.h"
#include "symbols/unwind/unwinder.h"

#include <errno.h>
#include <sys/ioctl.h>

static struct error *set_window_id(void *target, const char *value)
{
	struct window_id *id = target;

	id->is_set = true;
	return parse_number(value, &id->value);
}

static struct error *add_sort_keys(void *target, const char *value)
{
	return expressions_split(value, target);
}

static struct terminal describe_terminal(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		return (struct terminal){};
	return (struct terminal){
		.width = size.ws_col,
		.height = size.ws_row,
		.has_bold =
			!*(getenv("NO_COLOR") ?: "") && !text_is(getenv("TERM") ?: "dumb", "dumb"),
	};
}

static struct error *check_windows(const struct report_settings *settings, const struct job *job)
{
	bool needs_windows =
		settings->window.is_set || settings->choice.slower_than || settings->choice.label;

	if (needs_windows && !job->analysis->streams.of[STREAM_WINDOW][GROUP_SLOW])
		return error_hint(error_new("%s has no windows", job->input),
				  "record with --window, or with --start and --stop");
	if (settings->window.is_set &&
	    !timeline_find_window(&job->analysis->timeline, settings->window.value))
		return error_hint(
			error_new("%s has no window %llu", job->input, settings->window.value),
			"'weir report' lists the ids of the slowest");
	return NULL;
}

static struct error *write_report(const struct report_settings *settings, const struct job *job)
{
	SCOPED(buffer_deinit) struct buffer text = {};
	struct terminal terminal = describe_terminal();
	struct report report = {
		.path = job->input,
		.analysis = job->analysis,
		.studies = studies_new(job->analysis, &settings->choice),
		.choice = settings->choice,
		.top = settings->top,
		.is_short = settings->is_short,
	};

	if (settings->window.is_set)
		report.window =
			timeline_find_window(&job->analysis->timeline, settings->window.value);
	if (settings->html)
		report_add_page(&text, &report);
	else if (settings->json)
		report_add_json(&text, &report);
	else
		report_add_text(&text, &report, &terminal);
	studies_deinit(&report.studies);
	log_status_clear();
	return file_write_all(fileno(job->out), job->output, text.data, text.size);
}

struct error *report_check(const struct report_settings *settings)
{
	if (settings->json && settings->html)
		return error_usage("--json and --html exclude each other");
	return NULL;
}

struct error *report_run(const struct report_settings *settings, struct job *job)
{
	TRY(job_open_output(job));
	TRY(job_analyze(job, &(struct analysis_options){settings->symbols}));
	TRY(check_windows(settings, job));

	AUTO(error_free) struct error *error = write_report(settings, job);

	/* A reader may leave early. If more parts are to come, that ends the run. */
	if (error && (error->number != EPIPE || settings->is_one_of_many))
		return TAKE(error);
	TRY(job_finish(job));
	if (job->destination)
		log_note("wrote %s; open it in a browser", job->output);
	return NULL;
}

static struct error *run_sorted(const struct report_settings *settings, struct job *job)
{
	struct groups_options options = {&settings->sort, settings->symbols, settings->json,
					 settings->top};
	SCOPED(buffer_deinit) struct buffer text = {};

	if (settings->html || settings->window.is_set || settings->choice.slower_than ||
	    settings->choice.label)
		return error_usage(
			"--sort groups all of a recording, as text or JSON, so it takes no "
			"--html, --window-id, --slower-than or --label");
	TRY(job_open_output(job));

	AUTO(sink_free) struct sink *groups = groups_new(&options, &text);
	AUTO(sink_free) struct sink *unwinder = unwinder_new(groups);

	TRY(series_replay(&job->inputs, unwinder));
	fwrite(text.data, 1, text.size, job->out);
	return job_finish(job);
}

static struct error *run(void *given, char **operands, int *status)
{
	const struct report_settings *settings = given;
	SCOPED(job_deinit) struct job job = {settings->html};

	TRY(report_check(settings));
	TRY(job_read_paths(&job, &settings->inputs, operands));
	return settings->sort.count ? run_sorted(settings, &job) : report_run(settings, &job);
}

#define AT(member) offsetof(struct report_settings, member)

static const struct option options[] = {
	{'i', "input", "FILE",
	 "the recording (default perf.data), or each of its parts; - is standard input", add_text,
	 AT(inputs)},
	{0, "json", NULL, "print one JSON object", set_flag, AT(json)},
	{0, "html", "FILE", "write one page with flame graphs and timelines", set_text, AT(html)},
	{0, "window-id", "N", "show that window alone, step by step", set_window_id, AT(window)},
	{0, "slower-than", "DURATION", "of the kept windows, ask only about these", set_duration,
	 AT(choice.slower_than)},
	{0, "label", "GLOB", "of the kept windows, ask only about those so labelled", set_text,
	 AT(choice.label)},
	{'s', "sort", "KEY,...",
	 "group the samples by comm, pid, tid, cpu, object, function, line or a field",
	 add_sort_keys, AT(sort)},
	{0, "top", "N", "the length of each list", set_positive, AT(top)},
	{0, "inline", NULL, "count inlined functions as functions of their own", set_flag,
	 AT(symbols.inlined_frames)},
	{},
};

const struct command report_command = {
	.name = "report",
	.summary = "say why the slow windows were slow, and where the samples fell",
	.operands = "[FILE...]",
	.examples = "# The finding, its suspects and the slowest windows\n"
		    "weir report\n"
		    "# One of those windows, step by step\n"
		    "weir report --window-id 1234\n"
		    "# All the parts of a run with --switch-output\n"
		    "weir report -i perf.data.2*\n"
		    "# A page to explore or to send on\n"
		    "weir report --html report.html\n",
	.groups = (const struct option_group[]){{"Options", options}, {}},
	.settings_size = sizeof(struct report_settings),
	.run = run,
};
