#include "output/rows.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "output/histogram.h"
#include "output/value.h"

#define ROWS_SHOWN 20
#define COMPACT_FRAMES 3
#define KEY_COLUMN_MAX 48

double rate_in(struct rate_span span, u64 count, u64 earlier)
{
	count -= span.is_since_mark ? MIN(earlier, count) : 0;
	return (double)count * SECOND / (double)MAX(span.nanoseconds, 1);
}

static bool is_stack(const struct field *field)
{
	return text_is(field->c_type, ROW_STACK_TYPE);
}

static bool has_histogram(const struct row_table *table)
{
	return table->histogram || table->has_durations;
}

/* NAME is each of the names in a stack. */
#define stack_each(name, stack)                             \
	for (const char *name = (const char *)(stack).data; \
	     name < (const char *)(stack).data + (stack).size; name += strlen(name) + 1)

static struct bytes stack_of(const struct row_table *table, const struct row *row,
			     const struct field *field)
{
	return interned(&table->stacks, field_number(field, row->key, 0));
}

/* The rows to show, with the rest as the last. Returns how many have a key, shown or not. */
static size_t choose_rows(const struct row_table *table, size_t limit, row_vector *rows)
{
	row_table_sort(table, rows);

	size_t keys = rows->count;

	rows->count = MIN(keys, table->top ?: limit);
	if (table->rest.totals.count)
		vector_push(rows, &table->rest);
	return keys;
}

struct text_table {
	struct buffer *out;
	const struct row_table *table;
	struct rate_span span;
	bool is_compact;
	size_t widths[ROW_KEY_MAX / sizeof(u64)];
};

/* Without a ROW it is the heading. */
static void add_key_text(struct buffer *out, const struct field *field, const struct row *row)
{
	if (!row) {
		text_escape(out, field->name, strlen(field->name), 0);
	} else if (field->kind == FIELD_STRING && row->key.data[field->offset]) {
		struct bytes string = field_string(field, row->key);

		text_escape(out, (const char *)string.data, string.size, 0);
	} else {
		value_add_text(out, NULL, field, row->key);
	}
}

/* Widens the columns as need be, so a first pass into another buffer measures them. */
static void add_keys(struct text_table *text, const struct row *row)
{
	const struct format *key = text->table->key;
	size_t gap = 2;

	if (row == &text->table->rest) {
		buffer_add_text(text->out, "  (all others: there was no room)");
		return;
	}
	for (size_t i = 0; i < key->fields.count; i++) {
		if (row && is_stack(&key->fields.items[i]))
			continue;
		buffer_fill(text->out, ' ', gap);

		size_t start = text->out->size;

		add_key_text(text->out, &key->fields.items[i], row);

		size_t width = MIN(text->out->size - start, KEY_COLUMN_MAX);

		text->widths[i] = MAX(text->widths[i], width);
		gap = 2 + text->widths[i] - width;
	}
}

static void add_heading(struct text_table *text)
{
	const struct row_table *table = text->table;

	buffer_printf(text->out, "%15s %15s", "count", "rate");
	if (table->sum)
		buffer_printf(text->out, " %15s", "sum");
	if (has_histogram(table))
		buffer_printf(text->out, " %10s %10s %10s", "p50", "p99", "max");
	add_keys(text, NULL);
	buffer_add_char(text->out, '\n');
}

static void add_stacks(const struct text_table *text, const struct row *row)
{
	vector_each(field, &text->table->key->fields) {
		if (!is_stack(field) || !row->key.size)
			continue;

		struct bytes stack = stack_of(text->table, row, field);
		size_t depth = 0;

		if (!stack.size)
			buffer_printf(text->out, "\t\t(no %s)\n", field->name);
		stack_each(name, stack)
		{
			if (text->is_compact && depth++ == COMPACT_FRAMES)
				break;
			buffer_add_text(text->out, "\t\t");
			text_escape(text->out, name, strlen(name), 0);
			buffer_add_char(text->out, '\n');
		}
	}
}

static void add_figure(struct buffer *out, const struct histogram *histogram, u64 value)
{
	buffer_printf(out, " %10s",
		      (histogram->is_duration ? show_duration(value) : show_count(value)).text);
}

static void add_row(struct text_table *text, const struct row *row)
{
	const struct row_table *table = text->table;
	struct buffer *out = text->out;
	struct histogram histogram = {.is_duration = table->has_durations};
	u64 negative = row_histogram(row, &histogram.counts), sum = row->totals.sum;
	double rate = rate_in(text->span, row->totals.count, row->earlier_count);

	buffer_printf(out, "%15s %13s/s", show_count(row->totals.count).text,
		      show_count((u64)(rate + 0.5)).text);
	if (table->sum) {
		bool is_negative = table->sum_is_signed && (s64)sum < 0;
		AUTO_FREE char *shown = xasprintf("%s%s", is_negative ? "-" : "",
						  show_count(is_negative ? -sum : sum).text);

		buffer_printf(out, " %15s", shown);
	}
	if (has_histogram(table)) {
		add_figure(out, &histogram, histogram_percentile(&histogram.counts, 50));
		add_figure(out, &histogram, histogram_percentile(&histogram.counts, 99));
		add_figure(out, &histogram, histogram.counts.max);
	}
	add_keys(text, row);
	buffer_add_char(out, '\n');
	add_stacks(text, row);
	if (!table->histogram || (text->is_compact && table->key->fields.count))
		return;
	if (negative)
		buffer_printf(out, "%18s %25s\n", "below 0", show_count(negative).text);
	histogram_add_bars(out, &histogram, 8);
}

void rows_add_text(struct buffer *out, const struct row_table *table, struct rate_span span,
		   bool is_compact)
{
	SCOPED(buffer_deinit) struct buffer trial = {};
	SCOPED(vector_deinit) row_vector rows = {};
	struct text_table text = {&trial, table, span, is_compact};
	size_t keys = choose_rows(table, ROWS_SHOWN, &rows);
	size_t hidden = keys - (rows.count - !!table->rest.totals.count);

	if (!rows.count)
		return;
	vector_each(row, &rows)
		add_keys(&text, *row);
	text.out = out;
	add_heading(&text);
	vector_each(row, &rows)
		add_row(&text, *row);
	if (hidden)
		buffer_printf(out, "%15s of %s keys are not shown; --top shows more\n",
			      show_count(hidden).text, show_count(keys).text);
}

static void add_key_json(struct json *json, const struct row_table *table, const struct row *row)
{
	json_begin_array(json, "key");
	vector_each(field, &table->key->fields) {
		struct field nameless = *field;

		nameless.name = NULL;
		if (!is_stack(field)) {
			value_add_json(json, NULL, &nameless, row->key);
			continue;
		}

		struct bytes stack = stack_of(table, row, field);

		json_begin_array(json, NULL);
		stack_each(name, stack) json_string(json, NULL, name);
		json_end_array(json);
	}
	json_end_array(json);
}

static void add_row_json(struct json *json, const struct row_table *table, const struct row *row,
			 struct rate_span span)
{
	json_begin_object(json, NULL);
	if (row == &table->rest)
		json_null(json, "key");
	else
		add_key_json(json, table, row);
	json_unsigned(json, "count", row->totals.count);
	if (span.is_since_mark)
		json_double(json, "rate", rate_in(span, row->totals.count, row->earlier_count));
	if (table->sum && table->sum_is_signed)
		json_signed(json, "sum", (s64)row->totals.sum);
	else if (table->sum)
		json_unsigned(json, "sum", row->totals.sum);
	if (has_histogram(table)) {
		struct histogram histogram = {.is_duration = table->has_durations};
		u64 negative = row_histogram(row, &histogram.counts);

		if (!table->sum || table->has_durations)
			json_unsigned(json, table->has_durations ? "sum_ns" : "sum",
				      histogram.counts.sum);
		if (table->histogram)
			json_unsigned(json, "negative", negative);
		histogram_add_json_spread(json, &histogram);
	}
	json_end_object(json);
}

void rows_add_json(struct json *json, const struct row_table *table, struct rate_span span)
{
	SCOPED(vector_deinit) row_vector rows = {};

	json_begin_array(json, "by");
	vector_each(field, &table->key->fields)
		json_string(json, NULL, field->name);
	json_end_array(json);
	json_unsigned(json, "keys", choose_rows(table, SIZE_MAX, &rows));
	json_begin_array(json, "rows");
	vector_each(row, &rows)
		add_row_json(json, table, *row, span);
	json_end_array(json);
}
