#include "output/export/metrics.h"

#include "analysis/study.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/export/export.h"
#include "retain/judge.h"

/* Powers of two are edges of weir's own buckets, so these counts are exact. */
#define FIRST_EDGE_BITS 17
#define LAST_EDGE_BITS 35

struct metrics {
	char *service_label; /* as it is written, or NULL */
	struct histogram_counts durations;
	double slow_requests[MECHANISM_COUNT];
	double slow_seconds[MECHANISM_COUNT];
	u64 lost;
	bool sends_spans;
	u64 dropped_spans;
};

struct metrics *metrics_new(const char *service)
{
	if (!service)
		return NEW(struct metrics);

	SCOPED(buffer_deinit) struct buffer printable = {};
	struct buffer label = {};

	text_escape(&printable, service, strlen(service), 0);
	buffer_add_text(&label, "service=\"");
	for (const char *at = buffer_text(&printable); *at; at++)
		buffer_printf(&label, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
	buffer_add_char(&label, '"');
	return NEW(struct metrics, buffer_take(&label));
}

void metrics_free(struct metrics *metrics)
{
	if (metrics)
		free(metrics->service_label);
	free(metrics);
}

void metrics_add_results(struct metrics *metrics, const struct recording *results)
{
	vector_each(histogram, &results->histograms)
		if ((*histogram)->is_duration)
			histogram_merge(&metrics->durations, &(*histogram)->counts);
	metrics->lost += recording_total(results, EPOCH_LOST);
}

static enum mechanism mechanism_of(const struct suspect *part)
{
	return chain_own_step(&part->chain)->span.mechanism;
}

/* Time that no part of it explains is unknown. */
static void add_window(struct metrics *metrics, const struct analysis *analysis,
		       const struct kept_window *window, double weight)
{
	SCOPED(vector_deinit) suspect_vector parts = window_parts(analysis, window);
	u64 times[MECHANISM_COUNT] = {}, left = range_length(window->range);
	enum mechanism most = MECHANISM_UNKNOWN;

	vector_each(part, &parts) {
		u64 time = MIN(part->excess, left);

		times[mechanism_of(part)] += time;
		left -= time;
	}
	times[MECHANISM_UNKNOWN] += left;
	for (enum mechanism each = 0; each < MECHANISM_COUNT; each++) {
		metrics->slow_seconds[each] += weight * (double)times[each] / SECOND;
		if (times[each] > times[most])
			most = each;
	}
	metrics->slow_requests[most] += weight;
}

static int slowest_first(const void *one, const void *other)
{
	const struct kept_window *const *a = one, *const *b = other;

	return COMPARE(range_length((*b)->range), range_length((*a)->range));
}

/* The very slowest are kept beside a sample, so they stand for none of those that were left out. */
static void add_windows(struct metrics *metrics, const struct analysis *analysis, const char *name)
{
	SCOPED(vector_deinit) slow_windows kept = slow_windows_of(analysis, name);
	double left_out = (double)window_total(analysis->recording, name, WINDOW_LEFT_OUT);

	vector_sort(&kept, slowest_first);
	for (size_t i = 0; i < kept.count; i++)
		add_window(metrics, analysis, kept.items[i],
			   i < SLOWEST_KEPT ? 1
					    : 1 + left_out / (double)(kept.count - SLOWEST_KEPT));
}

void metrics_add_causes(struct metrics *metrics, const struct analysis *analysis)
{
	vector_each(histogram, &analysis->recording->histograms)
		add_windows(metrics, analysis, (*histogram)->name);
}

void metrics_set_dropped_spans(struct metrics *metrics, u64 count)
{
	metrics->sends_spans = true;
	metrics->dropped_spans = count;
}

struct family {
	struct buffer *out;
	const char *service_label;
	const char *name;
};

static void begin_family(struct family *family, const char *name, const char *type,
			 const char *help)
{
	family->name = name;
	buffer_printf(family->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* LABEL may be NULL. */
static void add_series(const struct family *family, const char *suffix, const char *label,
		       double value)
{
	const char *service = family->service_label;

	buffer_printf(family->out, "%s%s", family->name, suffix);
	if (service || label)
		buffer_printf(family->out, "{%s%s%s}", service ?: "", service && label ? "," : "",
			      label ?: "");
	buffer_printf(family->out, " %.15g\n", value);
}

static void add_histogram(const struct family *family, const struct histogram_counts *durations)
{
	u64 count = histogram_count(durations);

	for (int bits = FIRST_EDGE_BITS; bits <= LAST_EDGE_BITS; bits++) {
		AUTO_FREE char *label = xasprintf("le=\"%.15g\"", (double)(1ULL << bits) / SECOND);

		add_series(family, "_bucket", label,
			   (double)(count - histogram_count_from(durations, 1ULL << bits)));
	}
	add_series(family, "_bucket", "le=\"+Inf\"", (double)count);
	add_series(family, "_sum", NULL, (double)durations->sum / SECOND);
	add_series(family, "_count", NULL, (double)count);
}

/* All are there from the start, as a rate misses the step with which a series appears. */
static void add_mechanisms(const struct family *family, const double values[MECHANISM_COUNT])
{
	for (enum mechanism each = 0; each < MECHANISM_COUNT; each++) {
		AUTO_FREE char *label = xasprintf("mechanism=\"%s\"", mechanisms[each].name);

		add_series(family, "", label, values[each]);
	}
}

void metrics_write(struct buffer *out, const struct metrics *metrics)
{
	struct family family = {out, metrics->service_label};

	begin_family(&family, "weir_request_duration_seconds", "histogram",
		     "From the arrival of a request to the end of its reply.");
	add_histogram(&family, &metrics->durations);
	begin_family(&family, "weir_slow_requests_total", "counter",
		     "Slow requests, by the mechanism that took most of each.");
	add_mechanisms(&family, metrics->slow_requests);
	begin_family(&family, "weir_slow_seconds_total", "counter",
		     "The time of slow requests, by the mechanism that took it.");
	add_mechanisms(&family, metrics->slow_seconds);
	begin_family(&family, "weir_lost_events_total", "counter",
		     "Events that found a ring full.");
	add_series(&family, "", NULL, (double)metrics->lost);
	if (!metrics->sends_spans)
		return;
	begin_family(&family, "weir_dropped_spans_total", "counter",
		     "Spans that did not reach the collector.");
	add_series(&family, "", NULL, (double)metrics->dropped_spans);
}
