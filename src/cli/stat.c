#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/row_options.h"
#include "event/window.h"
#include "output/histogram.h"
#include "output/rows.h"

#include <sys/ioctl.h>

#define REDRAW_INTERVAL (500 * MILLISECOND)

struct settings {
	struct request request;
	bool json;
	u64 interval;
};

/* A line of the table. */
struct stat_count {
	const char *name;
	enum {
		UNIT_HITS,
		UNIT_SAMPLES,
		UNIT_NANOSECONDS
	} unit;
	bool is_shown;
	u64 count;
	u64 earlier; /* in the table before */
	const struct row_table *rows;
};

/* What one table shows. */
struct reading {
	const struct recording *recording;
	const row_table_vector *tables;
	u64 elapsed;
	struct rate_span span;
};

struct display {
	struct sink sink;
	const struct settings *settings;
	const struct live *live;
	struct output output;
	u64 interval; /* between tables while the run goes on; 0 for none */
	u64 next_table;
	u64 last_table;
	VECTOR(struct stat_count) counts;
	bool redraws;
	size_t lines_drawn;
	struct buffer out;
};

/* Whether a stream counts the hits of something that the user asked for. */
static bool is_counted(const struct stream *stream, u64 hits)
{
	return !stream->is_internal && (hits || !(text_after(stream->name, "weir:") ||
						  text_after(stream->name, MAP_STREAM_PREFIX) ||
						  text_is(stream->name, "bpf:__bpf_stdout__")));
}

/* The rows of a stream, or else of a window. */
static const struct row_table *find_rows(const struct reading *reading, const struct stream *stream,
					 const char *window)
{
	vector_each(table, reading->tables)
		if (stream ? (*table)->stream == stream : (*table)->window == window)
			return *table;
	return NULL;
}

static void set_count(struct display *display, size_t line, struct stat_count count)
{
	if (line == display->counts.count)
		vector_push(&display->counts, {});
	count.earlier = display->counts.items[line].count;
	display->counts.items[line] = count;
}

static void read_counts(struct display *display, const struct reading *reading)
{
	const struct capture *capture = display->live->capture;
	size_t line = 0;

	vector_each(each, &display->live->plan->counters)
		set_count(display, line++,
			  (struct stat_count){(*each)->name,
					      text_is((*each)->name, "task-clock")
						      ? UNIT_NANOSECONDS
						      : UNIT_HITS,
					      true, capture_counter(capture, *each)});
	vector_each(each, &reading->recording->streams) {
		const struct stream *stream = *each;
		const struct row_table *rows = find_rows(reading, stream, NULL);
		u64 hits = rows ? row_table_count(rows) : capture_hits(capture, stream);

		set_count(display, line++,
			  (struct stat_count){stream->name,
					      stream->period == 1 ? UNIT_HITS : UNIT_SAMPLES,
					      is_counted(stream, hits), hits, .rows = rows});
	}
}

static void add_count(struct buffer *out, const struct stat_count *count, struct rate_span span)
{
	double rate = rate_in(span, count->count, count->earlier);

	if (count->unit == UNIT_NANOSECONDS)
		buffer_printf(out, "%15s %10.2f CPUs  ", show_duration(count->count).text,
			      rate / SECOND);
	else
		buffer_printf(out, "%15s %13s/s  ", show_count(count->count).text,
			      show_count((u64)(rate + 0.5)).text);
	text_escape(out, count->name, strlen(count->name), 0);
	buffer_add_text(out, count->unit == UNIT_SAMPLES ? " (samples)\n" : "\n");
}

static void add_table(struct display *display, const struct reading *reading, bool is_compact)
{
	struct buffer *out = &display->out;

	buffer_printf(out, "after %s:\n", show_duration(reading->elapsed).text);
	vector_each(count, &display->counts)
		if (count->is_shown)
			add_count(out, count, reading->span);
	vector_each(count, &display->counts) {
		if (!count->rows || !count->count)
			continue;
		buffer_add_char(out, '\n');
		text_escape(out, count->name, strlen(count->name), 0);
		buffer_add_text(out, ":\n");
		rows_add_text(out, count->rows, reading->span, is_compact);
	}
	vector_each(histogram, &reading->recording->histograms) {
		const struct row_table *rows = find_rows(reading, NULL, (*histogram)->name);

		buffer_add_char(out, '\n');
		histogram_add_text(out, *histogram);
		if (rows)
			rows_add_text(out, rows, reading->span, is_compact);
	}
}

static void add_json_histograms(struct json *json, const struct reading *reading, bool of_windows)
{
	const struct recording *recording = reading->recording;

	json_begin_array(json, of_windows ? "windows" : "histograms");
	vector_each(each, &recording->histograms) {
		const struct histogram *histogram = *each;
		const struct row_table *rows = find_rows(reading, NULL, histogram->name);

		if (histogram->is_duration != of_windows)
			continue;
		json_begin_object(json, NULL);
		json_string(json, "name", histogram->name);
		json_unsigned(json, "count", histogram_count(&histogram->counts));
		if (of_windows)
			json_unsigned(json, "incomplete",
				      window_total(recording, histogram->name, WINDOW_INCOMPLETE));
		histogram_add_json_figures(json, histogram);
		if (rows)
			rows_add_json(json, rows, reading->span);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_table_json(struct display *display, const struct reading *reading)
{
	struct json json = {&display->out};

	json_begin_object(&json, NULL);
	json_unsigned(&json, "elapsed_ns", reading->elapsed);
	json_begin_array(&json, "events");
	vector_each(count, &display->counts) {
		if (!count->is_shown)
			continue;
		json_begin_object(&json, NULL);
		json_string(&json, "name", count->name);
		json_unsigned(&json, "count", count->count);
		if (reading->span.is_since_mark)
			json_double(&json, "rate",
				    rate_in(reading->span, count->count, count->earlier));
		if (count->rows)
			rows_add_json(&json, count->rows, reading->span);
		json_end_object(&json);
	}
	json_end_array(&json);
	add_json_histograms(&json, reading, true);
	add_json_histograms(&json, reading, false);
	json_end_object(&json);
	json_end_line(&json);
}

/* The rates of a passing table are those since the one before; of the last, those of the run. */
static void add_reading(struct display *display, u64 time, bool is_final)
{
	struct capture *capture = display->live->capture;
	u64 started = capture_outcome(capture)->started;
	u64 since = is_final ? started : display->last_table ?: started;
	struct reading reading = {capture_recording(capture),
				  capture_rows(capture),
				  time - started,
				  {time - since, !is_final}};

	read_counts(display, &reading);
	if (display->settings->json)
		add_table_json(display, &reading);
	else
		add_table(display, &reading, display->redraws && !is_final);
	vector_each(table, reading.tables)
		row_table_mark(*table);
	display->last_table = time;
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
	struct buffer *out = &display->out;
	bool is_passing = display->redraws && !is_final;

	out->size = 0;
	if (display->lines_drawn)
		buffer_printf(out, "\033[%zuF\033[J", display->lines_drawn);
	if (is_passing)
		buffer_add_text(out, "\033[?7l");
	display->lines_drawn = 0;

	size_t start = out->size;

	add_reading(display, time, is_final);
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

	row_options_take_labels(&settings->request);
	if (*command)
		display.output = (struct output){STDERR_FILENO, "standard error"};
	/* A command may be writing to the same terminal, and its lines must not be drawn over. */
	display.redraws = !settings->json && !*command && isatty(display.output.fd);
	display.interval = settings->interval ?: display.redraws ? REDRAW_INTERVAL : 0;
	TRY(live_init(&live, &settings->request, MODE_STAT, command));

	struct error *error = live_run(&live, &display.sink, status);

	buffer_deinit(&display.out);
	vector_deinit(&display.counts);
	if (!error)
		live_print_summary(&live, NULL);
	return error;
}

static const struct option stat_options[] = {
	{0, "json", NULL, "print each table as one JSON object on a line", set_flag,
	 offsetof(struct settings, json)},
	{'I', "interval", "DURATION",
	 "also print the totals this often, with each interval's rates", set_duration,
	 offsetof(struct settings, interval)},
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
		"weir stat -e './server:parse_*' -- ./server\n"
		"# Which files does it open most, and how large are its reads?\n"
		"weir stat -e openat --by 'str(filename)' -e read%return --hist retval -- ./server\n",
	.groups =
		(const struct option_group[]){
			{"Events", event_options},
			{"Rows", row_options},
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
