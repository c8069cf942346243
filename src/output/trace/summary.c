#include "output/trace/summary.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"

struct row {
	char *name;
	struct syscall_tally tally;
};

void trace_summary_deinit(struct trace_summary *summary)
{
	table_each(slot, &summary->rows) {
		free(((struct row *)slot->value)->name);
		free(slot->value);
	}
	table_deinit(&summary->rows);
}

static struct syscall_tally *tally_of(struct trace_summary *summary, const char *name)
{
	u64 key = hash_bytes(name, strlen(name));
	struct row *row = table_get(&summary->rows, key);

	if (!row)
		table_put(&summary->rows, key, row = NEW(struct row, text_printable(name)));
	return &row->tally;
}

void trace_summary_add_exit(struct trace_summary *summary, const struct event *event)
{
	struct open_call *entry;
	struct call call;
	u64 duration;

	if (!call_pairs_exit(&summary->pairs, event, &call, &entry) ||
	    !call_duration(&call, event, &duration))
		return;

	struct syscall_tally *tally =
		tally_of(summary, call.syscall ? call.syscall->name : UNKNOWN_CALLS);

	histogram_add(&tally->durations, duration);
	tally->errors += call_errno(&call) != 0;
}

void trace_summary_add_sums(struct trace_summary *summary, const struct recording *recording)
{
	vector_each(histogram, &recording->histograms) {
		const char *name = text_after((*histogram)->name, SYSCALL_HISTOGRAM_PREFIX);

		if (!name)
			continue;

		AUTO_FREE char *errors = xasprintf(SYSCALL_ERRORS_PREFIX "%s", name);
		struct syscall_tally *tally = tally_of(summary, name);

		histogram_merge(&tally->durations, &(*histogram)->counts);
		tally->errors += recording_total(recording, errors);
	}
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *one = *(struct row *const *)a, *other = *(struct row *const *)b;

	return COMPARE(other->tally.durations.sum, one->tally.durations.sum)
		       ?: strcmp(one->name, other->name);
}

static void print_row(const struct row *row, struct buffer *out, bool is_json)
{
	const struct histogram_counts *durations = &row->tally.durations;
	u64 calls = histogram_count(durations), mean = durations->sum / MAX(calls, 1);
	u64 p99 = histogram_percentile(durations, 99);
	struct json json = {out};

	if (!is_json) {
		buffer_printf(out, "%-23s %10llu %8llu %12.3f %12.3f %12.3f %12.3f\n", row->name,
			      calls, row->tally.errors, (double)durations->sum / MILLISECOND,
			      (double)mean / MICROSECOND, (double)p99 / MICROSECOND,
			      (double)durations->max / MICROSECOND);
		return;
	}
	json_begin_object(&json, NULL);
	json_string(&json, "event", "summary");
	json_string(&json, "name", row->name);
	json_unsigned(&json, "calls", calls);
	json_unsigned(&json, "errors", row->tally.errors);
	json_unsigned(&json, "total_ns", durations->sum);
	json_unsigned(&json, "mean_ns", mean);
	json_unsigned(&json, "p99_ns", p99);
	json_unsigned(&json, "max_ns", durations->max);
	json_end_object(&json);
	json_end_line(&json);
}

void trace_summary_print(const struct trace_summary *summary, struct buffer *out, bool is_json)
{
	SCOPED(vector_deinit) VECTOR(const struct row *) rows = {};
	struct row total = {"total"};

	table_each(slot, &summary->rows)
		vector_push(&rows, slot->value);
	vector_sort(&rows, compare_rows);
	if (!is_json)
		buffer_printf(out, "%-23s %10s %8s %12s %12s %12s %12s\n", "syscall", "calls",
			      "errors", "total(ms)", "mean(us)", "p99(us)", "max(us)");
	vector_each(row, &rows) {
		print_row(*row, out, is_json);
		histogram_merge(&total.tally.durations, &(*row)->tally.durations);
		total.tally.errors += (*row)->tally.errors;
	}
	if (!is_json)
		print_row(&total, out, false);
}
