#include "output/report/parts.h"

#include "base/clock.h"
#include "base/units.h"
#include "event/epoch.h"

#define ROWS_LISTED 60
#define BAR_COLUMNS 14

/* The windows of one name in a part, or in several that follow each other. */
struct period {
	u64 start, end; /* on the wall clock */
	struct histogram_counts durations;
	u64 count, slow;
};

typedef VECTOR(struct period) period_vector;

static int by_start(const void *one, const void *other)
{
	return COMPARE(((const struct period *)one)->start, ((const struct period *)other)->start);
}

/* A part that was cut short has no totals, and is left out. */
static period_vector list_periods(const struct recording *recording, const struct study *study)
{
	period_vector periods = {};

	vector_each(each, &recording->parts) {
		struct recording *part = *each;
		u64 start = recording_total(part, EPOCH_START);
		u64 threshold =
			MAX(study->threshold, window_total(part, study->name, WINDOW_THRESHOLD));

		if (!start)
			continue;

		const struct histogram_counts *durations =
			&recording_histogram(part, study->name)->counts;

		vector_push(&periods,
			    {start + recording->wall_clock_offset,
			     recording_total(part, EPOCH_END) + recording->wall_clock_offset,
			     *durations,
			     histogram_count(durations) +
				     window_total(part, study->name, WINDOW_INCOMPLETE),
			     histogram_count_from(durations, threshold)});
	}
	vector_sort(&periods, by_start);
	return periods;
}

static void join_periods(period_vector *periods, size_t most)
{
	size_t each = (periods->count + most - 1) / most;

	for (size_t i = 1; i < periods->count && each > 1; i++) {
		struct period *joined = &periods->items[i / each], *period = &periods->items[i];

		if (i % each == 0) {
			*joined = *period;
			continue;
		}
		joined->end = period->end;
		joined->count += period->count;
		joined->slow += period->slow;
		histogram_merge(&joined->durations, &period->durations);
	}
	periods->count = (periods->count + each - 1) / each;
}

static struct shown show_time(u64 wall_time)
{
	time_t seconds = (time_t)(wall_time / SECOND);
	struct shown shown = {};
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(shown.text, sizeof(shown.text), "%m-%d %T", &local);
	return shown;
}

bool sheet_add_epoch(struct sheet *sheet)
{
	const struct recording *recording = sheet->report->analysis->recording;
	u64 start = recording_total(recording, EPOCH_START);

	if (!start)
		return false;
	sheet_title(sheet, sheet->report->path);
	buffer_printf(sheet->out, "%s from %s\n",
		      show_duration(recording_total(recording, EPOCH_END) - start).text,
		      show_time(start + recording->wall_clock_offset).text);
	return true;
}

static void add_row(struct buffer *out, const struct period *period, u64 most_slow)
{
	buffer_printf(out, "  %-14s %10s %9s %9s %9s %8s", show_time(period->start).text,
		      show_count(period->count).text,
		      show_duration(histogram_percentile(&period->durations, 50)).text,
		      show_duration(histogram_percentile(&period->durations, 99)).text,
		      show_duration(period->durations.max).text, show_count(period->slow).text);
	if (period->slow) {
		buffer_add_char(out, ' ');
		buffer_fill(
			out, '#',
			1 + (size_t)((BAR_COLUMNS - 1) * (double)period->slow / (double)most_slow));
	}
	buffer_add_char(out, '\n');
}

void sheet_add_parts(struct sheet *sheet, const struct study *study)
{
	SCOPED(vector_deinit)
	period_vector periods = list_periods(sheet->report->analysis->recording, study);
	u64 most_slow = 0;

	if (!periods.count)
		return;
	join_periods(&periods, sheet->report->top ?: ROWS_LISTED);
	vector_each(period, &periods)
		most_slow = MAX(most_slow, period->slow);
	sheet_heading(sheet, "Over time");
	buffer_printf(sheet->out, "  %-14s %10s %9s %9s %9s %8s\n", "from", "count", "p50", "p99",
		      "max", "slow");
	vector_each(period, &periods)
		add_row(sheet->out, period, most_slow);
}

static void add_periods(struct json *json, const struct recording *recording,
			const struct study *study)
{
	SCOPED(vector_deinit) period_vector periods = list_periods(recording, study);

	vector_each(period, &periods) {
		json_begin_object(json, NULL);
		json_string(json, "name", study->name);
		json_unsigned(json, "start_unix_ns", period->start);
		json_unsigned(json, "end_unix_ns", period->end);
		json_unsigned(json, "count", period->count);
		json_unsigned(json, "slow", period->slow);
		json_unsigned(json, "p50_ns", histogram_percentile(&period->durations, 50));
		json_unsigned(json, "p99_ns", histogram_percentile(&period->durations, 99));
		json_unsigned(json, "max_ns", period->durations.max);
		json_end_object(json);
	}
}

void parts_add_json(struct json *json, const struct report *report)
{
	if (!report->analysis->recording->parts.count)
		return;
	json_begin_array(json, "parts");
	vector_each(study, &report->studies)
		add_periods(json, report->analysis->recording, *study);
	json_end_array(json);
}
