#include "cli/recorder.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/live.h"
#include "plan/windows.h"
#include "symbols/file_saver.h"

#define STATUS_INTERVAL (250 * MILLISECOND)

/* A stage before the writer that keeps the user informed. */
struct progress {
	struct sink sink;
	const struct live *live;
	u64 next_update;
};

static u64 count_delivered(const struct live *live)
{
	const struct stream_count *counts = capture_outcome(live->capture)->streams;
	u64 sum = 0;

	vector_each(stream, &capture_recording(live->capture)->streams)
		if (!text_is((*stream)->name, LOST_STREAM))
			sum += counts[(*stream)->index].delivered;
	return sum;
}

static struct error *announce(struct sink *sink, const struct recording *recording)
{
	const struct plan *plan = container_of(sink, struct progress, sink)->live->plan;

	TRY(sink_begin(sink->next, recording));
	if (!plan->program && plan->request->duration)
		log_note("recording for %s", show_duration(plan->request->duration).text);
	else if (!plan->program)
		log_note("recording; press Ctrl-C to stop");
	return NULL;
}

/* What comes after --max-size is in the writer's warning, and not among the events written. */
static struct error *discount_excess(struct sink *sink, const struct event *event)
{
	const struct live *live = container_of(sink, struct progress, sink)->live;

	TRY(sink_event(sink->next, event));
	if (event->kind == EVENT_SAMPLE && sink_is_full(sink->next))
		capture_outcome(live->capture)->streams[event->stream->index].delivered--;
	return NULL;
}

static struct error *update_status(struct sink *sink, u64 time)
{
	struct progress *progress = container_of(sink, struct progress, sink);
	const struct outcome *outcome = capture_outcome(progress->live->capture);
	const char *windows = capture_status(progress->live->capture);
	u64 elapsed = clock_now() - outcome->started;

	if (elapsed >= progress->next_update) {
		progress->next_update = elapsed + STATUS_INTERVAL;
		log_status("%.1f s  %s%s%s events  %s lost  %s", (double)elapsed / SECOND, windows,
			   *windows ? "  " : "", show_count(count_delivered(progress->live)).text,
			   show_count(outcome->lost).text, show_size(writer_size(sink->next)).text);
	}
	return sink_advance(sink->next, time);
}

static void summarize(const struct live *live, const char *name, u64 size, bool is_brief)
{
	const struct outcome *outcome = capture_outcome(live->capture);
	AUTO_FREE char *headline =
		xasprintf("wrote %llu events from %s to %s (%s), %llu lost", count_delivered(live),
			  show_duration(outcome->stopped - outcome->started).text, name,
			  show_size(size).text, outcome->lost);

	if (is_brief)
		log_note("%s", headline);
	live_print_summary(live, is_brief ? NULL : headline);
}

static struct error *open_monitor(const struct recorder_settings *settings,
				  const struct sink *writer, struct monitor **monitor)
{
	const char *metrics = settings->monitor.metrics_path;

	if (!monitor_is_wanted(&settings->monitor))
		return NULL;
	if (!writer_makes_files(writer))
		return error_usage("%s needs a file for the recording, which %s is not",
				   metrics ? "--metrics-file" : "--otlp", writer_name(writer));
	if (metrics && text_is(metrics, settings->output.path ?: "perf.data"))
		return error_usage("%s is the recording itself", metrics);
	return monitor_new(&settings->monitor, settings->request.cgroup, monitor);
}

/* Puts the monitor behind *LISTENERS, of which there is one at most. */
static struct error *start_monitor(struct monitor *monitor, const struct plan *plan,
				   struct part_listener **listeners)
{
	if (!plan->windows || !plan->windows->has_windows)
		return error_hint(
			error_usage("--metrics-file and --otlp need a window, and there is none"),
			"use weir why, or add --window");
	*(*listeners ? &(*listeners)->next : listeners) = monitor_listener(monitor);
	return monitor_publish(monitor);
}

struct error *recorder_run(struct recorder_settings *settings, char **command,
			   struct part_listener *listener, int *status)
{
	const struct sink_ops progress_ops = {
		.begin = announce,
		.event = settings->output.max_size ? discount_excess : NULL,
		.advance = update_status,
	};
	AUTO(sink_free) struct sink *writer = NULL;
	AUTO(monitor_free) struct monitor *monitor = NULL;
	SCOPED(live_deinit) struct live live = {};

	TRY(writer_new(&settings->output, &writer));
	TRY(open_monitor(settings, writer, &monitor));
	/*
	 * The writer has taken standard output, and the command must not write into the recording.
	 */
	if (settings->output.path && text_is(settings->output.path, "-"))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	settings->request.switching = settings->output.switching;
	settings->request.writes_files = writer_makes_files(writer);
	TRY(live_init(&live, &settings->request, MODE_RECORD, command));
	if (monitor)
		TRY(start_monitor(monitor, live.plan, &listener));

	struct progress progress = {{&progress_ops, writer}, &live, SECOND};
	AUTO(sink_free) struct sink *file_saver = file_saver_new(&progress.sink);
	AUTO(sink_free) struct sink *finisher = finisher_new(file_saver, writer, listener);

	TRY(live_run(&live, finisher, status));
	summarize(&live, writer_name(writer), writer_size(writer) + finisher_growth(finisher),
		  settings->is_brief);
	TRY(finisher_conclude(finisher));
	return monitor ? monitor_finish(monitor) : NULL;
}
