#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/output_options.h"
#include "perfdata/writer.h"
#include "symbols/file_saver.h"

#define STATUS_INTERVAL (250 * MILLISECOND)

struct settings {
	struct request request;
	struct writer_options output;
};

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

static struct error *run(void *untyped, char **command, int *status)
{
	struct settings *settings = untyped;
	const struct sink_ops progress_ops = {
		.begin = announce,
		.event = settings->output.max_size ? discount_excess : NULL,
		.advance = update_status,
	};
	AUTO(sink_free) struct sink *writer = NULL;
	SCOPED(live_deinit) struct live live = {};

	TRY(writer_new(&settings->output, &writer));
	/* The writer has taken standard output, and the command must not write into the recording.
	 */
	if (settings->output.path && text_is(settings->output.path, "-"))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	TRY(live_init(&live, &settings->request, MODE_RECORD, command));

	struct progress progress = {{&progress_ops, writer}, &live, SECOND};
	AUTO(sink_free) struct sink *file_saver = file_saver_new(&progress.sink);

	TRY(live_run(&live, file_saver, status));

	const struct outcome *outcome = capture_outcome(live.capture);
	AUTO_FREE char *headline =
		xasprintf("wrote %llu events from %s to %s (%s), %llu lost", count_delivered(&live),
			  show_duration(outcome->stopped - outcome->started).text,
			  writer_name(writer), show_size(writer_size(writer)).text, outcome->lost);

	live_print_summary(&live, headline);
	return NULL;
}

const struct command record_command = {
	.name = "record",
	.summary = "write a recording that weir and perf read",
	.operands = "[--] [COMMAND...]",
	.examples =
		"# Profile a command, with call chains\n"
		"weir record -g -- gzip -k big.log\n"
		"# Let a scriptlet choose the events\n"
		"weir record -e examples/big_writes.c -- tar cf /dev/shm/etc.tar /etc\n"
		"# Ten seconds of a running process's large writes\n"
		"weir record -e syscalls:sys_enter_write --filter 'count >= 4096' -p 1234 --for 10s\n"
		"# Only the slowest 1% of a function's calls\n"
		"weir record --window ./server:handle --slower-than p99 -- ./server\n",
	.groups =
		(const struct option_group[]){
			{"Events", event_options},
			{"Scope", scope_options},
			{"Sampling", sampling_options},
			{"Scriptlets", scriptlet_options},
			{"Windows", window_options},
			{"Keeping only what matters", retention_options},
			{"System calls", syscall_options},
			{"Output", output_options, offsetof(struct settings, output)},
			{},
		},
	.settings_size = sizeof(struct settings),
	.starts_command = true,
	.run = run,
};
