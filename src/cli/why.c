/* `weir why`: `weir record` with the defaults that suit a server, and then the report's answer. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/output_options.h"
#include "cli/recorder.h"
#include "cli/report.h"
#include "cli/window_options.h"
#include "kernel/signals.h"

/* Costs a busy server 2% of its time. A prime does not fall in step with the server's timers. */
#define WHY_FREQUENCY 499

struct settings {
	struct recorder_settings recorder;
	struct report_settings report;
	struct part_listener listener;
};

static bool has_windows(const struct recording *results)
{
	vector_each(histogram, &results->histograms)
		if (histogram_count(&(*histogram)->counts) ||
		    window_total(results, (*histogram)->name, WINDOW_INCOMPLETE))
			return true;
	return false;
}

static struct error *answer(struct part_listener *listener, const struct finished_part *part)
{
	const struct settings *settings = container_of(listener, struct settings, listener);

	/* The only part comes after the run, and Ctrl-C may as well cut its analysis short. */
	if (!settings->report.is_one_of_many)
		signals_restore();
	/* The run's warning says more than a report could. */
	if (!has_windows(part->results) && !settings->report.json && !settings->report.html)
		return NULL;
	part->job->output = settings->report.html;
	return report_run(&settings->report, part->job);
}

/* What would spoil the answer is found before the run. */
static struct error *check_outputs(const struct settings *settings)
{
	const char *recording = settings->recorder.output.path ?: "perf.data";
	const char *page = settings->report.html;

	if (text_is(recording, "-"))
		return error_hint(
			error_usage("weir why reads its recording again, so it needs a file"),
			"weir record can write to a pipe");
	if (page && text_is(page, recording))
		return error_usage("%s is the recording itself", page);
	TRY(report_check(&settings->report));
	if (!page)
		return NULL;

	SCOPED(destination_deinit) struct destination destination;

	return destination_init(&destination, page);
}

static struct error *set_defaults(struct request *request)
{
	if (!request->frequency && !request->period)
		request->frequency = WHY_FREQUENCY;
	if (!request->events.count)
		TRY(request_add_selectors(request, &request->events, "cpu-clock"));
	return request_default_to_slow_requests(request);
}

static struct error *run(void *untyped, char **command, int *status)
{
	struct settings *settings = untyped;

	settings->listener.hear = answer;
	settings->report.is_short = settings->recorder.is_brief = true;
	settings->report.is_one_of_many = switching_is_on(&settings->recorder.output.switching);
	TRY(check_outputs(settings));
	TRY(set_defaults(&settings->recorder.request));
	return recorder_run(&settings->recorder, command, &settings->listener, status);
}

static const struct option answer_options[] = {
	{0, "json", NULL, "print the whole report as one JSON object", set_flag,
	 offsetof(struct settings, report.json)},
	{0, "html", "FILE", "write one page with flame graphs and timelines", set_text,
	 offsetof(struct settings, report.html)},
	{},
};

const struct command why_command = {
	.name = "why",
	.summary = "watch a server, and say why its slow requests were slow",
	.operands = "[--] [COMMAND...]",
	.examples = "# Until Ctrl-C, with --window %request --slower-than auto -F 499\n"
		    "weir why -p 1234\n"
		    "# One port of a service, for a minute\n"
		    "weir why -G system.slice/nginx.service --port 443 --for 1min\n"
		    "# A function's slow calls, in place of requests\n"
		    "weir why --window ./worker:run_job -- ./worker\n",
	.groups =
		(const struct option_group[]){
			{"Scope", scope_options},
			{"The answer", answer_options},
			{"Windows", window_options},
			{"Keeping only what matters", retention_options},
			{"Events", event_options},
			{"Sampling", sampling_options},
			{"Scriptlets", scriptlet_options},
			{"System calls", syscall_options},
			{"Output", output_options, offsetof(struct settings, recorder.output)},
			{"Monitoring", monitor_options,
			 offsetof(struct settings, recorder.monitor)},
			{},
		},
	.settings_size = sizeof(struct settings),
	.starts_command = true,
	.run = run,
};
