#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "event/window.h"
#include "output/histogram.h"

#include <sys/ioctl.h>

#define REDRAW_INTERVAL (500 * MILLISECOND)

struct settings {
	struct request request;
	bool json;
	u64 interval;
};

struct display {
	struct sink sink;
	const struct settings *settings;
	const struct live *live;
	struct output output;
	u64 interval; /* between tables while the run goes on; 0 for none */
	u64 next_table;
	bool redraws;
	size_t lines_drawn;
	struct buffer out;
};

/* Whether a stream counts the hits of something that the user asked for. */
static bool is_counted(const struct stream *stream, u64 hits)
{
	return !stream->is_internal && (hits || !(text_after(stream->name, "weir:") ||
						  text_is(stream->name, "bpf:__bpf_stdout__")));
}

static void add_table(struct buffer *out, const struct capture *capture, u64 elapsed)
{
	buffer_printf(out, "after %s:\n", show_duration(elapsed).text);
	vector_each(stream, &capture_recording(capture)->streams) {
		u64 hits = capture_hits(capture, *stream);

		if (!is_counted(*stream, hits))
			continue;
		buffer_printf(
			out, "%15s %13s/s  ", show_count(hits).text,
			show_count((u64)((double)hits * SECOND / (double)MAX(elapsed, 1) + 0.5))
				.text);
		text_escape(out, (*stream)->name, strlen((*stream)->name), 0);
		buffer_add_text(out, (*stream)->period == 1 ? "\n" : " (samples)\n");
	}
	vector_each(histogram, &capture_recording(capture)->histograms) {
		buffer_add_char(out, '\n');
		histogram_add_text(out, *histogram);
	}
}

static void add_json_histograms(struct json *json, const struct recording *recording,
				bool of_windows)
{
	json_begin_array(json, of_windows ? "windows" : "histograms");
	vector_each(each, &recording->histograms) {
		const struct histogram *histogram = *each;

		if (histogram->is_duration != of_windows)
			continue;
		json_begin_object(json, NULL);
		json_string(json, "name", histogram->name);
		json_unsigned(json, "count", histogram_count(&histogram->counts));
		if (of_windows)
			json_unsigned(json, "incomplete",
				      window_total(recording, histogram->name, WINDOW_INCOMPLETE));
		histogram_add_json_figures(json, histogram);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_table_json(struct buffer *out, const struct capture *capture, u64 elapsed)
{
	struct json json = {out};

	json_begin_object(&json, NULL);
	json_unsigned(&json, "elapsed_ns", elapsed);
	json_begin_array(&json, "events");
	vector_each(stream, &capture_recording(capture)->streams) {
		u64 hits = capture_hits(capture, *stream);

		if (!is_counted(*stream, hits))
			continue;
		json_begin_object(&json, NULL);
		json_string(&json, "name", (*stream)->name);
		json_unsigned(&json, "count", hits);
		json_end_object(&json);
	}
	json_end_array(&json);
	add_json_histograms(&json, capture_recording(capture), true);
	add_json_histograms(&json, capture_recording(capture), false);
	json_end_object(&json);
	json_end_line(&json);
}

/* Cuts a table that will be drawn over to what the screen holds, and keeps lines from wrapping. */
static void fit_to_screen(struct display *display, size_t start)
{
	struct buffer *out = &display->out;
	struct winsize screen = {};
	size_t end = start;

	ioctl(display->output.fd, TIOCGWINSZ, &screen);
	for (; end < out->size && display->lines_drawn + 1 < (screen.ws_row ?: 24U); end++)
		display->lines_drawn += out->data[end] == '\n';
	out->size = end;
	buffer_add_text(out, "\033[?7h");
}

static struct error *show(struct display *display, u64 time, bool is_final)
{
	const struct capture *capture = display->live->capture;
	struct buffer *out = &display->out;
	bool is_passing = display->redraws && !is_final;

	out->size = 0;
	if (display->lines_drawn)
		buffer_printf(out, "\033[%zuF\033[J", display->lines_drawn);
	if (is_passing)
		buffer_add_text(out, "\033[?7l");
	display->lines_drawn = 0;

	size_t start = out->size;

	(display->settings->json ? add_table_json : add_table)(
		out, capture, time - capture_outcome(capture)->started);
	if (is_passing)
		fit_to_screen(display, start);
	return output_write(&display->output, out->data, out->size);
}

static struct error *display_begin(struct sink *sink, const struct recording *recording)
{
	struct display *display = container_of(sink, struct display, sink);

	if (!display->live->plan->program)
		log_note(display->settings->request.duration ? "counting"
							     : "counting; press Ctrl-C to stop");
	display->next_table = clock_now() + display->interval;
	return NULL;
}

static struct error *display_advance(struct sink *sink, u64 time)
{
	struct display *display = container_of(sink, struct display, sink);
	u64 now = clock_now();

	if (!display->interval || now < display->next_table ||
	    capture_outcome(display->live->capture)->stopped)
		return NULL;
	display->next_table = MAX(display->next_table + display->interval, now);
	return show(display, now, false);
}

static struct error *display_end(struct sink *sink)
{
	struct display *display = container_of(sink, struct display, sink);

	return show(display, capture_outcome(display->live->capture)->stopped, true);
}

static struct error *run(void *untyped, char **command, int *status)
{
	static const struct sink_ops ops = {
		.begin = display_begin, .advance = display_advance, .end = display_end};
	struct settings *settings = untyped;
	SCOPED(live_deinit) struct live live = {};
	struct display display = {{&ops}, settings, &live, {STDOUT_FILENO, "standard output"}};

	if (!settings->request.events.count && !settings->request.windows)
		return error_hint(error_usage("there is nothing to count"),
				  "name a probe with -e, or a function to time with --window");
	if (*command)
		display.output = (struct output){STDERR_FILENO, "standard error"};
	/* A command may be writing to the same terminal, and its lines must not be drawn over. */
	display.redraws = !settings->json && !*command && isatty(display.output.fd);
	display.interval = settings->interval ?: display.redraws ? REDRAW_INTERVAL : 0;
	TRY(live_init(&live, &settings->request, MODE_STAT, command));

	struct error *error = live_run(&live, &display.sink, status);

	buffer_deinit(&display.out);
	if (!error)
		live_print_summary(&live, NULL);
	return error;
}

static const struct option stat_options[] = {
	{0, "json", NULL, "print each table as one JSON object on a line", set_flag,
	 offsetof(struct settings, json)},
	{'I', "interval", "DURATION", "also print the totals this often while it runs",
	 set_duration, offsetof(struct settings, interval)},
	{},
};

const struct command stat_command = {
	.name = "stat",
	.summary = "count hits and time windows, live, with no file",
	.operands = "[--] [COMMAND...]",
	.examples =
		"# How long does a server's handler take? This finds a threshold for weir record\n"
		"weir stat --window ./server:handle -p 1234\n"
		"# Which of a command's functions are called, and how often\n"
		"weir stat -e './server:parse_*' -- ./server\n",
	.groups =
		(const struct option_group[]){
			{"Events", event_options},
			{"Scope", scope_options},
			{"Scriptlets", scriptlet_options},
			{"Windows", window_options},
			{"Output", stat_options},
			{},
		},
	.settings_size = sizeof(struct settings),
	.starts_command = true,
	.run = run,
};
