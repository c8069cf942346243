/* A table of rows as text and as JSON. */
#pragma once

#include "event/rows.h"
#include "output/json.h"

/* The time that rates are about: since the table's mark, or since the start. */
struct rate_span {
	u64 nanoseconds;
	bool is_since_mark;
};

/* Hits a second. EARLIER is the count at the mark. */
double rate_in(struct rate_span span, u64 count, u64 earlier);

/* With IS_COMPACT a histogram of several rows is only its figures, and a stack only its top. */
void rows_add_text(struct buffer *out, const struct row_table *table, struct rate_span span,
		   bool is_compact);
/* Adds `by`, `keys` and `rows` to the open object. */
void rows_add_json(struct json *json, const struct row_table *table, struct rate_span span);
