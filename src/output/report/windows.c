/* The text report on windows: all of one name together, and one alone. */
#include "base/units.h"
#include "output/histogram.h"
#include "output/report/text.h"
#include "output/value.h"

#define LABEL_COLUMNS 50
#define TIMELINE_PARTS 25
#define RECORDS_SHOWN 20

static const char *const state_titles[STATE_COUNT] = {"on CPU", "runnable", "blocked"};

static const char *noun_of(const struct study *study)
{
	return study->is_of_requests ? "request" : "window";
}

static bool is_compared(const struct study *study)
{
	return study->baseline.windows.count && study->verdict != VERDICT_EVEN;
}

/* Ends the prose with a stack, as a line below a suspect's. */
static void say_with_stack(struct sheet *sheet, u32 stack)
{
	if (stack != EMPTY_STACK) {
		buffer_add_text(&sheet->prose, sheet->prose.size ? ": " : "");
		prose_add_user_stack(&sheet->prose, sheet->lexicon, stack);
	}
	if (sheet->prose.size) {
		buffer_fill(sheet->out, ' ', 13);
		sheet_say(sheet, &sheet->plain);
	}
}

static void add_callees(struct sheet *sheet, const struct suspect *suspect)
{
	if (suspect->callees[0].share >= 0.9 || suspect->page_fault_share >= 0.5)
		return;
	for (size_t i = 0; i < SUSPECT_CALLEES && suspect->callees[i].share >= 0.05; i++) {
		buffer_printf(&sheet->prose, "%s%.0f%% in ", i ? ", " : "",
			      100 * suspect->callees[i].share);
		if (suspect->callees[i].function == NO_FUNCTION)
			buffer_add_text(&sheet->prose, "its own code");
		else
			prose_add_function(&sheet->prose, sheet->lexicon,
					   suspect->callees[i].function);
	}
	say_with_stack(sheet, EMPTY_STACK);
}

/* The steps after a suspect's own, each with its thread and its stack. */
static void add_chain(struct sheet *sheet, const struct step_chain *chain)
{
	for (const struct chain_step *step = chain_own_step(chain);
	     (step = chain_next(chain, step));) {
		const struct named_thread *thread =
			lexicon_thread(sheet->lexicon, step->span.track->thread);

		if (step->span.mechanism == MECHANISM_PAGE_FAULT &&
		    step[-1].span.mechanism == MECHANISM_CODE)
			continue;
		buffer_printf(&sheet->prose, "%s of it %s, in thread ",
			      show_duration(step->time).text,
			      mechanisms[step->span.mechanism].name);
		prose_add_name(&sheet->prose, thread->comm);
		buffer_printf(&sheet->prose, " (tid %u)", thread->tid);
		say_with_stack(sheet, step->span.stack);
	}
}

/* STUDY is NULL for a part of one window. */
static void add_suspect(struct sheet *sheet, const struct suspect *suspect,
			const struct study *study)
{
	bool is_excess = study && is_compared(study);
	AUTO_FREE char *time =
		xasprintf("%s%s", is_excess ? "+" : "", show_duration(suspect->excess).text);

	buffer_printf(sheet->out, "  %9s  ", time);
	if (suspect->chain.steps != chain_own_step(&suspect->chain))
		buffer_add_text(&sheet->prose, "queued, with the server ");
	story_add_step(&sheet->prose, sheet->lexicon, chain_own_step(&suspect->chain));
	if (study) {
		buffer_printf(&sheet->prose, ", in %s of ", show_count(suspect->windows).text);
		prose_add_count(&sheet->prose,
				study->verdict == VERDICT_EVEN ? study->baseline.windows.count
							       : study->slow.windows.count,
				noun_of(study));
	}
	if (suspect->p_value < 1)
		buffer_printf(&sheet->prose, " (p %s %.3f)", suspect->p_value < 0.001 ? "<" : "=",
			      MAX(suspect->p_value, 0.001));
	sheet_say(sheet, &sheet->emphatic);

	say_with_stack(sheet, suspect->stack);
	if (suspect->mechanism == MECHANISM_CODE)
		add_callees(sheet, suspect);
	add_chain(sheet, &suspect->chain);
}

void sheet_add_suspects(struct sheet *sheet, const struct study *study)
{
	if (study->suspects.count)
		sheet_heading(sheet, "Suspects, by the time that each adds to a slow %s",
			      noun_of(study));
	vector_each(suspect, &study->suspects)
		add_suspect(sheet, suspect, study);
	if (study->leads.count)
		sheet_heading(sheet,
			      is_compared(study) ? "Where the extra time went"
						 : "Where the time of a %s went",
			      noun_of(study));
	vector_each(lead, &study->leads)
		add_suspect(sheet, lead, study);
}

static void add_budget_row(struct sheet *sheet, const struct study *study, const char *title,
			   u64 slow_sum, u64 baseline_sum)
{
	u64 slow = per_window(&study->slow, slow_sum);
	u64 usual = per_window(&study->baseline, baseline_sum);
	AUTO_FREE char *excess = xasprintf("%s%s", slow < usual ? "-" : "+",
					   show_duration(MAX(slow, usual) - MIN(slow, usual)).text);

	buffer_printf(sheet->out, "  %-18s %10s", title, show_duration(slow).text);
	if (study->baseline.windows.count)
		buffer_printf(sheet->out, " %10s %10s", show_duration(usual).text, excess);
	buffer_add_char(sheet->out, '\n');
}

static void add_budget(struct sheet *sheet, const struct study *study)
{
	const struct budget *slow = &study->slow.budget, *usual = &study->baseline.budget;
	const char *title = study->handed_to	    ? "The beginning thread"
			    : study->is_of_requests ? "Time in a request"
						    : "Time in a window";

	if (study->baseline.windows.count)
		sheet_heading(sheet, "%-20s %10s %10s %10s", title, "slow", "baseline", "excess");
	else
		sheet_heading(sheet, "%s", title);
	if (study->is_of_requests)
		add_budget_row(sheet, study, "queued", slow->queued, usual->queued);
	if (analysis_has_waits(sheet->report->analysis))
		for (enum thread_state state = 0; state < STATE_COUNT; state++)
			add_budget_row(sheet, study, state_titles[state], slow->in[state],
				       usual->in[state]);
	else
		add_budget_row(sheet, study, "on CPU, by samples", slow->in[STATE_ON_CPU],
			       usual->in[STATE_ON_CPU]);
	add_budget_row(sheet, study, "total", slow->total, usual->total);
	if (slow->shared || usual->shared)
		add_budget_row(sheet, study, "of that, shared", slow->shared, usual->shared);
}

static void add_states(struct sheet *sheet, const u64 in[STATE_COUNT], size_t windows)
{
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		buffer_printf(sheet->out, " %9s",
			      in[state] ? show_duration(in[state] / windows).text : "-");
}

static void add_thread(struct sheet *sheet, u32 number)
{
	const struct named_thread *thread = lexicon_thread(sheet->lexicon, number);

	buffer_printf(sheet->out, " %8d  ", (int)thread->tid);
	sheet_cell(sheet, thread->comm, COMM_SIZE);
}

static void end_row(struct sheet *sheet)
{
	while (sheet->out->data[sheet->out->size - 1] == ' ')
		sheet->out->size--;
	buffer_add_char(sheet->out, '\n');
}

static void add_threads(struct sheet *sheet, const thread_uses *uses, size_t windows)
{
	sheet_heading(sheet, "Thread by thread, with time on a CPU from samples");
	buffer_printf(sheet->out, " %9s %9s %9s %8s  %-16smostly in\n", "on CPU", "runnable",
		      "blocked", "tid", "thread");
	for (size_t i = 0; i < report_rows(sheet->report, 10, uses->count); i++) {
		const struct thread_use *use = &uses->items[i];

		add_states(sheet, use->in, windows);
		add_thread(sheet, use->track->thread);
		if (use->function != NO_FUNCTION)
			add_name_within(sheet->out,
					lexicon_function(sheet->lexicon, use->function)->name, 44);
		end_row(sheet);
	}
}

static void add_labels(struct sheet *sheet, const struct study *study)
{
	size_t rows = report_rows(sheet->report, 5, study->labels.count);

	sheet_heading(sheet, "By label");
	buffer_printf(sheet->out, " %9s %9s %9s %9s %9s  label\n", "kept", "total", "mean", "max",
		      "baseline");
	for (const struct label_group *group = study->labels.items;
	     group < study->labels.items + rows; group++) {
		buffer_printf(sheet->out, " %9s %9s %9s %9s %9s  ", show_count(group->count).text,
			      show_duration(group->total).text,
			      show_duration(group->total / group->count).text,
			      show_duration(group->max).text,
			      show_count(group->baseline_count).text);
		add_name_within(sheet->out, group->label, LABEL_COLUMNS);
		end_row(sheet);
	}
	if (rows < study->labels.count)
		buffer_printf(sheet->out, "%52s(%s more)\n", "",
			      show_count(study->labels.count - rows).text);
}

static void add_slowest(struct sheet *sheet, const struct study *study)
{
	sheet_heading(sheet, "The slowest; --window-id ID shows one");
	buffer_printf(sheet->out, " %9s %9s %9s %9s %9s %8s  %-16s%s", "id", "duration", "on CPU",
		      "runnable", "blocked", "tid", "thread", study->labels.count ? "label" : "");
	end_row(sheet);
	for (size_t i = 0; i < report_rows(sheet->report, 5, study->kept.windows.count); i++) {
		const struct kept_window *window = study->kept.windows.items[i];
		struct budget budget = window_budget(sheet->report->analysis, window);

		buffer_printf(sheet->out, " %9llu %9s", window->id,
			      show_duration(budget.total).text);
		add_states(sheet, budget.in, 1);
		add_thread(sheet, window->thread);
		buffer_add_text(sheet->out,
				window->ending == ENDED_COMPLETE ? "" : "(incomplete) ");
		add_name_within(sheet->out, window->label, 23);
		end_row(sheet);
	}
}

static void add_threshold(struct buffer *out, const struct study *study)
{
	size_t reached = 0;

	vector_each(window, &study->kept.windows)
		reached += range_length((*window)->range) >= study->threshold;
	if (reached == study->kept.windows.count)
		buffer_printf(out, " from %s up", show_duration(study->threshold).text);
	else
		buffer_printf(out, " (%s from %s up)", show_count(reached).text,
			      show_duration(study->threshold).text);
}

void sheet_add_study(struct sheet *sheet, const struct study *study)
{
	sheet_title(sheet, study->name);
	prose_add_count(sheet->out, study->count, noun_of(study));
	buffer_printf(sheet->out, ", %s kept", show_count(study->kept.windows.count).text);
	if (study->threshold)
		add_threshold(sheet->out, study);
	if (study->baseline.windows.count)
		buffer_printf(sheet->out, ", %s as the baseline",
			      show_count(study->baseline.windows.count).text);
	if (study->incomplete)
		buffer_printf(sheet->out, ", %s incomplete", show_count(study->incomplete).text);
	buffer_add_char(sheet->out, '\n');

	sheet_add_suspects(sheet, study);
	if (study->slow.windows.count)
		add_budget(sheet, study);
	if (study->threads.count)
		add_threads(sheet, &study->threads, study->slow.windows.count);
	if (histogram_count(&study->durations.counts)) {
		histogram_add_figures(&sheet->prose, &study->durations);
		sheet_heading(sheet, "Durations: %s", buffer_text(&sheet->prose));
		sheet->prose.size = 0;
		histogram_add_bars(sheet->out, &study->durations, 0);
	}
	if (study->labels.count)
		add_labels(sheet, study);
	if (study->kept.windows.count)
		add_slowest(sheet, study);
}

static void add_span(struct sheet *sheet, const struct kept_window *window, const struct span *span)
{
	struct chain_step step = {*span, span->time, span_function(sheet->report->analysis, span)};

	buffer_printf(sheet->out, " %9s %9s  ",
		      show_duration(span->range.start - window->range.start).text,
		      show_duration(span->time).text);
	buffer_add_text(&sheet->prose, span->is_queued ? "queued, with the server " : "");
	story_add_step(&sheet->prose, sheet->lexicon, &step);
	if (span->track != window->track) {
		buffer_add_text(&sheet->prose, ", on thread ");
		prose_add_name(&sheet->prose,
			       lexicon_thread(sheet->lexicon, span->track->thread)->comm);
	}
	if (span->wait && span->wait->holder.is_known && !span->socket &&
	    span->mechanism != MECHANISM_CPU_QUOTA) {
		buffer_add_text(&sheet->prose,
				span->state == STATE_BLOCKED ? ", woken by " : ", behind ");
		story_add_holder(&sheet->prose, sheet->lexicon, &span->wait->holder);
	}
	sheet_say(sheet, &sheet->plain);
}

static void add_records(struct sheet *sheet, const struct kept_window *window)
{
	size_t count = 0, rows = sheet->report->top ?: RECORDS_SHOWN;

	marks_each(mark, window->track, window->range) {
		if (!count)
			sheet_heading(sheet, "Its thread's records");
		if (count++ >= rows)
			continue;
		buffer_printf(sheet->out, " %9s  ",
			      show_duration(mark->time - window->range.start).text);
		add_name_within(sheet->out, mark->stream->name, LABEL_COLUMNS);
		buffer_add_text(sheet->out, ": ");
		fields_add_text(sheet->out, mark->stream->format,
				mark_raw(&sheet->report->analysis->timeline, mark));
		end_row(sheet);
	}
	if (count > rows)
		buffer_printf(sheet->out, "%12s(%s more)\n", "", show_count(count - rows).text);
}

void sheet_add_window(struct sheet *sheet, const struct kept_window *window)
{
	const struct analysis *analysis = sheet->report->analysis;
	SCOPED(vector_deinit) suspect_vector parts = window_parts(analysis, window);
	SCOPED(vector_deinit) span_vector path = spans_of_window(analysis, window, TIMELINE_PARTS);
	SCOPED(window_set_deinit) struct window_group_set alone = {};

	window_set_add(&alone, analysis, window);
	finding_add_window(&sheet->prose, analysis, window, &parts);
	sheet_say(sheet, &sheet->emphatic);

	if (parts.count)
		sheet_heading(sheet, "Where its time went");
	vector_each(part, &parts)
		add_suspect(sheet, part, NULL);
	add_budget(sheet,
		   &(struct study){.slow = alone,
				   .is_of_requests = window->binding == BOUND_TO_CONNECTION});

	sheet_heading(sheet, "Step by step");
	buffer_printf(sheet->out, " %9s %9s\n", "at", "for");
	vector_each(span, &path)
		add_span(sheet, window, span);
	add_records(sheet, window);

	SCOPED(vector_deinit) thread_uses threads = threads_during(analysis, &alone);

	if (threads.count > 1)
		add_threads(sheet, &threads, 1);
}
