#include "output/histogram.h"

#include "base/text.h"
#include "base/units.h"

#define BAR_WIDTH 40
#define ROWS_WANTED 16
#define BUCKETS_PER_POWER (1U << HISTOGRAM_STEP_BITS)

static struct shown show_value(const struct histogram *histogram, u64 value)
{
	return histogram->is_duration ? show_duration(value) : show_count(value);
}

void histogram_add_figures(struct buffer *out, const struct histogram *histogram)
{
	const struct histogram_counts *counts = &histogram->counts;
	u64 count = histogram_count(counts);

	buffer_printf(out, "count %s", show_count(count).text);
	if (count)
		buffer_printf(out, "  p50 %s  p99 %s  max %s",
			      show_value(histogram, histogram_percentile(counts, 50)).text,
			      show_value(histogram, histogram_percentile(counts, 99)).text,
			      show_value(histogram, counts->max).text);
}

/* Buckets `first` to `last`. */
struct row {
	size_t first, last;
	u64 count;
};

/* Rows are never wider than a power of two, so the exact buckets at the start are split further. */
static struct row row_around(const struct histogram_counts *counts, size_t bucket, size_t width)
{
	while (width > MAX(bucket, 1))
		width /= 2;

	struct row row = {bucket / width * width, bucket / width * width + width - 1, 0};

	for (size_t each = row.first; each <= row.last; each++)
		row.count += counts->buckets[each];
	return row;
}

static void add_row(struct buffer *out, const struct histogram *histogram, const struct row *row,
		    u64 tallest)
{
	u64 low = histogram_bucket_low(row->first), high = histogram_bucket_high(row->last);
	size_t length = (size_t)((double)row->count / (double)tallest * BAR_WIDTH);

	buffer_printf(out, "%10s %s %-10s %11s", show_value(histogram, low).text,
		      low < high ? ".." : "  ", low < high ? show_value(histogram, high).text : "",
		      show_count(row->count).text);
	if (row->count) {
		buffer_add_char(out, ' ');
		buffer_fill(out, length ? '#' : '.', MAX(length, 1));
	}
	buffer_add_char(out, '\n');
}

void histogram_add_bars(struct buffer *out, const struct histogram *histogram, int indent)
{
	const struct histogram_counts *counts = &histogram->counts;
	size_t first = 0, last = HISTOGRAM_BUCKETS - 1, width = 1;
	u64 tallest = 0;

	if (!histogram_count(counts))
		return;
	while (!counts->buckets[first])
		first++;
	while (!counts->buckets[last])
		last--;
	while (width < BUCKETS_PER_POWER && (last - first) / width >= ROWS_WANTED)
		width *= 2;
	for (size_t bucket = first; bucket <= last; bucket++)
		tallest = MAX(tallest, row_around(counts, bucket, width).count);

	for (size_t bucket = first; bucket <= last;) {
		struct row row = row_around(counts, bucket, width);

		/* A run of empty rows becomes one. */
		while (!row.count && row.last < last &&
		       !row_around(counts, row.last + 1, width).count)
			row.last = row_around(counts, row.last + 1, width).last;
		buffer_fill(out, ' ', indent);
		add_row(out, histogram, &row, tallest);
		bucket = row.last + 1;
	}
}

void histogram_add_text(struct buffer *out, const struct histogram *histogram)
{
	text_escape(out, histogram->name, strlen(histogram->name), 0);
	buffer_add_text(out, ": ");
	histogram_add_figures(out, histogram);
	buffer_add_char(out, '\n');
	histogram_add_bars(out, histogram, 2);
}

#define KEY(name) (histogram->is_duration ? name "_ns" : name)

void histogram_add_json_spread(struct json *json, const struct histogram *histogram)
{
	const struct histogram_counts *counts = &histogram->counts;

	json_unsigned(json, KEY("p50"), histogram_percentile(counts, 50));
	json_unsigned(json, KEY("p90"), histogram_percentile(counts, 90));
	json_unsigned(json, KEY("p99"), histogram_percentile(counts, 99));
	json_unsigned(json, KEY("max"), counts->max);
	json_begin_array(json, "histogram");
	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		if (!counts->buckets[bucket])
			continue;
		json_begin_object(json, NULL);
		json_unsigned(json, KEY("low"), histogram_bucket_low(bucket));
		json_unsigned(json, KEY("high"), histogram_bucket_high(bucket));
		json_unsigned(json, "count", counts->buckets[bucket]);
		json_end_object(json);
	}
	json_end_array(json);
}

void histogram_add_json_figures(struct json *json, const struct histogram *histogram)
{
	json_unsigned(json, KEY("sum"), histogram->counts.sum);
	histogram_add_json_spread(json, histogram);
}

void histogram_add_json(struct json *json, const char *key, const struct histogram *histogram)
{
	json_begin_object(json, key);
	json_string(json, "name", histogram->name);
	json_unsigned(json, "count", histogram_count(&histogram->counts));
	histogram_add_json_figures(json, histogram);
	json_end_object(json);
}
