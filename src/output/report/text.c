/* The text report: its frame, and what any recording has. */
#include "output/report/text.h"

#include "base/text.h"
#include "base/units.h"
#include "output/histogram.h"
#include "output/report/parts.h"

#include <math.h>

#define WIDEST 100
#define FUNCTION_COLUMNS 44

void sheet_heading(struct sheet *sheet, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);
	buffer_printf(sheet->out, "\n%s%s%s\n", sheet->bold, text, sheet->normal);
}

void sheet_title(struct sheet *sheet, const char *name)
{
	buffer_printf(sheet->out, "\n%s== ", sheet->bold);
	add_name_within(sheet->out, name, WIDEST);
	buffer_printf(sheet->out, "%s: ", sheet->normal);
}

void sheet_say(struct sheet *sheet, const struct prose_style *style)
{
	prose_render(sheet->out, buffer_text(&sheet->prose), style);
	buffer_add_char(sheet->out, '\n');
	sheet->prose.size = 0;
}

void sheet_cell(struct sheet *sheet, const char *name, size_t columns)
{
	buffer_fill(sheet->out, ' ', columns - add_name_within(sheet->out, name, columns));
}

static double percent(u64 part, u64 whole)
{
	return 100.0 * (double)part / (double)MAX(whole, 1);
}

static void add_function(struct sheet *sheet, const struct function_use *use, u64 weight)
{
	const struct function *function = lexicon_function(sheet->lexicon, use->function);

	buffer_printf(sheet->out, "  %5.1f%% %5.1f%% %10s  ", percent(use->self_weight, weight),
		      percent(use->total_weight, weight), show_count(use->self_count).text);
	sheet_cell(sheet, function->name, FUNCTION_COLUMNS);
	buffer_add_text(sheet->out, "  ");
	add_name_within(sheet->out, basename(function->object), 26);
	buffer_add_char(sheet->out, '\n');
}

/* The functions that were running, then the callers that they leave unmentioned. */
static void add_functions(struct sheet *sheet, const struct tallies *stacks, size_t rows)
{
	SCOPED(vector_deinit) function_uses uses = functions_of(sheet->lexicon, stacks);
	SCOPED(vector_deinit) function_uses callers = {};
	size_t shown = 0;

	if (!uses.count)
		return;
	buffer_add_text(sheet->out, "\n    self  total    samples  function\n");
	vector_each(use, &uses) {
		if (use->self_count && shown++ < rows)
			add_function(sheet, use, stacks->weight);
		else if (use->total_count > use->self_count &&
			 lexicon_function(sheet->lexicon, use->function)->layer != LAYER_SYSTEM)
			vector_push(&callers, *use);
	}
	if (shown > rows)
		buffer_printf(sheet->out, "%28s(%s more)\n", "", show_count(shown - rows).text);
	functions_rank_by_total(&callers);
	if (callers.count)
		buffer_add_text(sheet->out, "\n    self  total    samples  caller\n");
	for (size_t i = 0; i < MIN(rows, callers.count); i++)
		add_function(sheet, &callers.items[i], stacks->weight);
}

/* A line leaves frames out, so it stands for all the stacks that read the same. */
static void add_stacks(struct sheet *sheet, const struct profile *profile,
		       const struct tallies *stacks, size_t rows)
{
	SCOPED(interner_deinit) struct interner texts = {};
	SCOPED(tallies_deinit) struct tallies lines = {};
	struct buffer *prose = &sheet->prose;

	vector_each(tally, &stacks->all) {
		if (stream_is_of_intervals(profile->stream))
			prose_add_user_stack(prose, sheet->lexicon, tally->key);
		else
			prose_add_stack(prose, sheet->lexicon, tally->key);
		tallies_add(&lines, intern(&texts, prose->data, prose->size), tally->count,
			    tally->weight);
		prose->size = 0;
	}
	tallies_rank(&lines);

	buffer_add_text(sheet->out, "\n   share  stack\n");
	for (size_t i = 0; i < MIN(rows, lines.all.count); i++) {
		const struct tally *line = &lines.all.items[i];

		buffer_printf(sheet->out, "  %5.1f%%  ", percent(line->weight, lines.weight));
		buffer_add_text(prose, (const char *)interned(&texts, line->key).data);
		sheet_say(sheet, &sheet->plain);
	}
}

static void add_threads(struct sheet *sheet, const struct profile *profile, size_t rows)
{
	SCOPED(tallies_deinit) struct tallies threads = profile_threads(profile);

	if (threads.all.count < 2)
		return;
	buffer_add_text(sheet->out, "\n   share      tid  thread\n");
	for (size_t i = 0; i < MIN(rows, threads.all.count); i++) {
		const struct named_thread *thread =
			lexicon_thread(sheet->lexicon, threads.all.items[i].key);

		buffer_printf(sheet->out, "  %5.1f%% %8d  ",
			      percent(threads.all.items[i].weight, threads.weight),
			      (int)thread->tid);
		add_name_within(sheet->out, thread->comm, FUNCTION_COLUMNS);
		buffer_add_char(sheet->out, '\n');
	}
}

static void add_number(struct buffer *out, long double number)
{
	if (number == rintl(number) && fabsl(number) < 1e10L) {
		AUTO_FREE char *text =
			xasprintf("%s%s", number < 0 ? "-" : "", show_count(fabsl(number)).text);

		buffer_printf(out, " %14s", text);
	} else {
		buffer_printf(out, " %14.6Lg", number);
	}
}

static void add_spreads(struct sheet *sheet, const struct profile *profile)
{
	if (profile->spreads.count)
		buffer_printf(sheet->out, "\n  %-20s %14s %14s %14s %14s %14s\n", "field", "min",
			      "p50", "p99", "max", "mean");
	vector_each(spread, &profile->spreads) {
		if (!spread->count)
			continue;
		buffer_add_text(sheet->out, "  ");
		sheet_cell(sheet, spread->field->name, 20);
		add_number(sheet->out, spread->min);
		add_number(sheet->out, numbers_percentile(&spread->values, 50));
		add_number(sheet->out, numbers_percentile(&spread->values, 99));
		add_number(sheet->out, spread->max);
		add_number(sheet->out, spread->sum / spread->count);
		buffer_add_char(sheet->out, '\n');
	}
}

static void add_texts(struct sheet *sheet, const struct profile *profile, size_t rows)
{
	vector_each(spread, &profile->texts) {
		const struct tallies *counts = &spread->counts;

		buffer_printf(sheet->out, "\n  %12s  ", "count");
		add_name_within(sheet->out, spread->field->name, WIDEST);
		buffer_printf(sheet->out, " (%s%s distinct)\n", spread->uncounted ? "over " : "",
			      show_count(counts->all.count).text);
		for (size_t i = 0; i < MIN(rows, counts->all.count); i++) {
			struct bytes text = interned(&spread->texts, counts->all.items[i].key);

			buffer_printf(sheet->out, "  %12s  ",
				      show_count(counts->all.items[i].count).text);
			text_escape(sheet->out, (const char *)text.data, text.size, '\0');
			buffer_add_char(sheet->out, '\n');
		}
	}
}

static void add_profile(struct sheet *sheet, const struct profile *profile)
{
	const struct report *report = sheet->report;
	const struct stream *stream = profile->stream;
	SCOPED(tallies_deinit) struct tallies stacks = profile_stacks(profile);
	/* Beside a finding, a profile is only background. */
	size_t rows = report->top ?: report->studies.count ? 3 : 10;

	sheet_title(sheet, stream->name);
	prose_add_count(sheet->out, stacks.count, stream_noun(stream));
	if (stream_counts_time(stream))
		buffer_printf(sheet->out, ", %s", show_duration(stacks.weight).text);
	buffer_add_char(sheet->out, '\n');

	add_spreads(sheet, profile);
	add_texts(sheet, profile, report->top ?: MIN(rows, 5));
	/* Every sleeper's innermost function is the scheduler. */
	if (!stream_is_of_intervals(stream))
		add_functions(sheet, &stacks, rows);
	if (stream->has_stacks)
		add_stacks(sheet, profile, &stacks, report->top ?: MIN(rows, 5));
	if (!report->studies.count)
		add_threads(sheet, profile, report->top ?: 5);
}

static void add_count(struct sheet *sheet, u64 count, u64 lost, const char *name)
{
	buffer_printf(sheet->out, "  %12s %10s  ", show_count(count).text, show_count(lost).text);
	add_name_within(sheet->out, name, WIDEST);
	buffer_add_char(sheet->out, '\n');
}

static void add_counts(struct sheet *sheet)
{
	const struct analysis *analysis = sheet->report->analysis;
	u64 own_count = 0, own_lost = 0, lost = 0;

	buffer_printf(sheet->out, "\n  %12s %10s  event\n", "recorded", "lost");
	vector_each(profile, &analysis->profiles) {
		lost += profile->lost;
		if (stream_is_bookkeeping(profile->stream)) {
			own_count += profile->stacks.count;
			own_lost += profile->lost;
		} else {
			add_count(sheet, profile->stacks.count, profile->lost,
				  profile->stream->name);
		}
	}
	if (own_count || own_lost)
		add_count(sheet, own_count, own_lost, "weir:*");
	if (analysis->lost > lost)
		add_count(sheet, 0, analysis->lost - lost, "(mappings, names, or not known)");
}

static void add_overview(struct sheet *sheet)
{
	const struct analysis *analysis = sheet->report->analysis;
	const struct recording *recording = analysis->recording;

	sheet_title(sheet, sheet->report->path);
	prose_add_count(sheet->out, analysis->samples, "event");
	buffer_printf(sheet->out, " over %s, %s lost",
		      show_duration(range_length(analysis->range)).text,
		      analysis->lost ? show_count(analysis->lost).text : "none");
	if (recording->host.name) {
		buffer_add_text(sheet->out, ", on ");
		add_name_within(sheet->out, recording->host.name, FUNCTION_COLUMNS);
	}
	buffer_add_text(sheet->out, "\n");
	if (recording->command_line.count) {
		vector_each(word, &recording->command_line) {
			buffer_add_text(&sheet->prose, sheet->prose.size ? " " : "");
			prose_add_name(&sheet->prose, sheet->prose.size ? *word : basename(*word));
		}
		buffer_add_text(sheet->out, "  made by: ");
		sheet_say(sheet, &sheet->plain);
	}
	add_counts(sheet);
}

static void add_findings(struct sheet *sheet)
{
	const struct report *report = sheet->report;
	SCOPED(strings_deinit) string_vector caveats = {};

	vector_each(study, &report->studies) {
		if (report->studies.count > 1) {
			buffer_add_text(sheet->out, study == report->studies.items ? "" : "\n");
			prose_add_name(&sheet->prose, (*study)->name);
			buffer_add_text(&sheet->prose, ": ");
		}
		finding_add_study(&sheet->prose, *study);
		sheet_say(sheet, &sheet->emphatic);
		if (finding_chief(*study)) {
			buffer_add_text(&sheet->prose, "Next: ");
			advice_add(&sheet->prose, report->analysis, finding_chief(*study));
			sheet_say(sheet, &sheet->emphatic);
		}
	}
	if (!report->studies.count) {
		finding_add_recording(&sheet->prose, report->analysis);
		sheet_say(sheet, &sheet->emphatic);
	}
	finding_list_caveats(&caveats, report->analysis);
	vector_each(caveat, &caveats) {
		buffer_add_text(&sheet->prose, *caveat);
		sheet_say(sheet, &sheet->plain);
	}
}

static size_t count_lines(const struct buffer *text)
{
	size_t lines = 0;

	for (size_t at = 0; at < text->size; at++)
		lines += text->data[at] == '\n';
	return lines;
}

static void add_answer(struct sheet *sheet)
{
	bool is_part = sheet_add_epoch(sheet);

	add_findings(sheet);
	vector_each(study, &sheet->report->studies)
		sheet_add_suspects(sheet, *study);
	if (is_part)
		return;
	buffer_add_text(sheet->out, "\n'weir report");
	if (!text_is(sheet->report->path, "perf.data")) {
		buffer_add_text(sheet->out, " -i ");
		text_escape(sheet->out, sheet->report->path, strlen(sheet->report->path), '\0');
	}
	buffer_add_text(sheet->out, "' has the tables, and with --html FILE makes a page.\n");
}

static void add_all(struct sheet *sheet, size_t height)
{
	const struct report *report = sheet->report;

	add_findings(sheet);
	vector_each(study, &report->studies) {
		sheet_add_study(sheet, *study);
		sheet_add_parts(sheet, *study);
	}
	add_overview(sheet);
	vector_each(profile, &report->analysis->profiles)
		if (profile->stacks.count && !stream_is_bookkeeping(profile->stream))
			add_profile(sheet, profile);
	vector_each(histogram, &report->analysis->recording->histograms) {
		if ((*histogram)->is_duration)
			continue;
		sheet_title(sheet, (*histogram)->name);
		histogram_add_figures(sheet->out, *histogram);
		buffer_add_char(sheet->out, '\n');
		histogram_add_bars(sheet->out, *histogram, 2);
	}

	/* The finding has scrolled away by now. */
	if (height && count_lines(sheet->out) >= height && report->studies.count) {
		sheet_heading(sheet, "In short");
		add_findings(sheet);
	}
}

void report_add_text(struct buffer *out, const struct report *report,
		     const struct terminal *terminal)
{
	size_t width = MIN(terminal->width ?: WIDEST, WIDEST);
	struct sheet sheet = {
		.out = out,
		.report = report,
		.lexicon = &report->analysis->lexicon,
		.bold = terminal->has_bold ? "\033[1m" : "",
		.normal = terminal->has_bold ? "\033[0m" : "",
		.emphatic = {"`", "`", true, width},
		.plain = {"", "", false, width},
	};

	if (terminal->has_bold)
		sheet.emphatic = (struct prose_style){sheet.bold, sheet.normal, false, width};
	if (report->window)
		sheet_add_window(&sheet, report->window);
	else if (report->is_short && report->studies.count)
		add_answer(&sheet);
	else
		add_all(&sheet, terminal->height);
	buffer_deinit(&sheet.prose);
}
