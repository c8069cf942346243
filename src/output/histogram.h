/* A histogram as text and as JSON. */
#pragma once

#include "event/histogram.h"
#include "output/json.h"

/* "count 2,000  p50 1.02 ms  p99 1.31 ms  max 50.1 ms", without a newline. */
void histogram_add_figures(struct buffer *out, const struct histogram *histogram);
/* A line with a bar for each range of values, after INDENT spaces. Nothing if it is empty. */
void histogram_add_bars(struct buffer *out, const struct histogram *histogram, int indent);
/* A line with the name and the figures, and then the bars. */
void histogram_add_text(struct buffer *out, const struct histogram *histogram);

/*
 * Adds to the open object `p50`, `p90`, `p99`, `max` and `sum`, and as `histogram` the `low`,
 * `high` and `count` of each bucket in use. For durations, the keys of values end in `_ns`.
 */
void histogram_add_json_figures(struct json *json, const struct histogram *histogram);
/* The same without `sum`. */
void histogram_add_json_spread(struct json *json, const struct histogram *histogram);
/* An object with `name`, `count` and those. */
void histogram_add_json(struct json *json, const char *key, const struct histogram *histogram);
