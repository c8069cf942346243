/* The JSON report on windows: all of one name together, and one alone with its timeline. */
#include "analysis/segments.h"
#include "output/histogram.h"
#include "output/report/finding.h"
#include "output/report/json.h"
#include "output/value.h"

#define ROWS_LISTED 20
#define TIMELINE_PARTS 400
#define TIMELINE_THREADS 12
#define TIMELINE_RECORDS 200 /* of each thread */

static void add_states(struct json_report *writer, const u64 in[STATE_COUNT])
{
	static const char *const keys[STATE_COUNT] = {"on_cpu_ns", "runnable_ns", "blocked_ns"};

	for (enum thread_state state = 0; state < STATE_COUNT; state++) {
		if (state == STATE_ON_CPU || analysis_has_waits(writer->report->analysis))
			json_unsigned(&writer->json, keys[state], in[state]);
		else
			json_null(&writer->json, keys[state]);
	}
}

static void add_budget(struct json_report *writer, const struct budget *budget)
{
	json_begin_object(&writer->json, "budget");
	json_unsigned(&writer->json, "total_ns", budget->total);
	add_states(writer, budget->in);
	json_unsigned(&writer->json, "queued_ns", budget->queued);
	json_unsigned(&writer->json, "shared_ns", budget->shared);
	json_end_object(&writer->json);
}

static void add_set(struct json_report *writer, const char *key, const struct window_group_set *set)
{
	json_begin_object(&writer->json, key);
	json_unsigned(&writer->json, "count", set->windows.count);
	add_budget(writer, &set->budget);
	json_end_object(&writer->json);
}

static void add_holder(struct json_report *writer, const struct holder *holder)
{
	static const char *const kinds[] = {
		[CAUSE_TASK] = "task",
		[CAUSE_OUTSIDE] = "outside",
		[CAUSE_INTERRUPT] = "interrupt",
		[CAUSE_IDLE] = "idle",
	};

	json_string(&writer->json, "waited_for", holder->is_known ? kinds[holder->kind] : NULL);
	if (holder->is_known && holder->kind == CAUSE_INTERRUPT)
		json_string(&writer->json, "interrupt", holder->interrupt);
}

/* Opens `cause` if there is a task to put in it, and says so. */
static bool begin_cause(struct json_report *writer, const struct holder *holder)
{
	add_holder(writer, holder);
	if (!holder->is_known || holder->kind != CAUSE_TASK)
		return false;
	json_begin_object(&writer->json, "cause");
	json_report_add_thread(writer, holder->thread);
	json_report_add_stack(writer, "stack", holder->stack);
	return true;
}

/* The task at the end of the chain's waits, with what it mostly did meanwhile. */
static void add_culprit(struct json_report *writer, const struct step_chain *chain)
{
	const struct chain_step *wait = chain_last_wait(chain), *next = chain_next(chain, wait);
	struct holder holder = wait->holder;

	holder.stack = next ? next->span.stack : holder.stack;
	if (!begin_cause(writer, &holder))
		return;
	json_report_add_function(writer, "function",
				 next ? next->function
				      : lexicon_site(writer->lexicon, holder.stack));
	json_double(&writer->json, "share", wait->holder_share);
	json_end_object(&writer->json);
}

static void add_suspect(struct json_report *writer, const struct suspect *suspect)
{
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	json_string(json, "kind", state_names[suspect->state]);
	json_unsigned(json, "excess_ns", suspect->excess);
	json_report_add_function(writer, "function", suspect->function);
	json_report_add_stack(writer, "stack", suspect->stack);
	story_add_suspect(&writer->prose, writer->lexicon, suspect);
	json_report_say(writer, "summary");
	json_unsigned(json, "slow_ns", suspect->time[GROUP_SLOW]);
	json_unsigned(json, "baseline_ns", suspect->time[GROUP_BASELINE]);
	json_unsigned(json, "windows", suspect->windows);
	if (suspect->p_value < 1)
		json_double(json, "p_value", suspect->p_value);
	if (suspect->state == STATE_ON_CPU)
		json_double(json, "page_fault_share", suspect->page_fault_share);
	else
		add_culprit(writer, &suspect->chain);
	json_report_add_chain(writer, &suspect->chain);
	advice_add(&writer->prose, writer->report->analysis, suspect);
	json_report_say(writer, "advice");
	json_end_object(json);
}

static void add_suspects(struct json_report *writer, const char *key,
			 const suspect_vector *suspects)
{
	json_begin_array(&writer->json, key);
	vector_each(suspect, suspects)
		add_suspect(writer, suspect);
	json_end_array(&writer->json);
}

static void add_segments(struct json_report *writer, const struct track *track,
			 const struct kept_window *window)
{
	struct json *json = &writer->json;
	SCOPED(vector_deinit)
	segment_vector segments =
		segments_of_window(writer->report->analysis, track, window, TIMELINE_PARTS);

	json_begin_array(json, "segments");
	vector_each(segment, &segments) {
		json_begin_object(json, NULL);
		json_string(json, "kind", state_names[segment->state]);
		json_unsigned(json, "at_ns", segment->range.start - window->range.start);
		json_unsigned(json, "duration_ns", range_length(segment->range));
		json_report_add_stack(writer, "stack", segment->stack);
		if (segment->is_mixed)
			json_bool(json, "mixed", true);
		if (segment->wait && segment->wait->range.end > window->range.end)
			json_bool(json, "cut", true);
		if (segment->wait && begin_cause(writer, &segment->wait->holder))
			json_end_object(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_records(struct json_report *writer, const struct track *track,
			struct index_range range)
{
	struct json *json = &writer->json;
	size_t count = 0;

	json_begin_array(json, "records");
	marks_each(mark, track, range) {
		if (count++ >= TIMELINE_RECORDS)
			continue;
		json_begin_object(json, NULL);
		json_unsigned(json, "at_ns", mark->time - range.start);
		json_string(json, "event", mark->stream->name);
		fields_add_json(json, "fields", mark->stream->format,
				mark_raw(&writer->report->analysis->timeline, mark));
		json_end_object(json);
	}
	json_end_array(json);
	json_unsigned(json, "record_count", count);
}

static void add_wakers(struct tallies *tids, const struct analysis *analysis,
		       const struct track *track, struct index_range range)
{
	waits_each(wait, track, range)
		if (wait->holder.is_known && wait->holder.kind == CAUSE_TASK &&
		    range_length(range_overlap(wait->range, range)) >
			    range_length(range) / TIMELINE_PARTS)
			tallies_add(tids,
				    lexicon_thread(&analysis->lexicon, wait->holder.thread)->tid, 1,
				    0);
}

static void add_tid(struct tallies *tids, const struct analysis *analysis,
		    const struct track *track)
{
	tallies_add(tids, lexicon_thread(&analysis->lexicon, track->thread)->tid, 1, 0);
}

/* The window's own thread, the others of its path and its chains, their wakers, then any other. */
static struct tallies choose_threads(const struct analysis *analysis,
				     const struct kept_window *window, const suspect_vector *parts)
{
	SCOPED(vector_deinit) leg_vector legs = path_of(analysis, window);
	SCOPED(window_set_deinit) struct window_group_set alone = {};
	struct tallies tids = {};

	add_tid(&tids, analysis, window->track);
	vector_each(leg, &legs)
		add_tid(&tids, analysis, leg->track);
	vector_each(part, parts)
		for (size_t i = 0; i < part->chain.count; i++)
			add_tid(&tids, analysis, part->chain.steps[i].span.track);
	for (size_t i = 0; i < MIN(tids.all.count, TIMELINE_THREADS); i++) {
		const struct track *track =
			timeline_find(&analysis->timeline, tids.all.items[i].key);

		if (track)
			add_wakers(&tids, analysis, track, window->range);
	}
	window_set_add(&alone, analysis, window);

	SCOPED(vector_deinit) thread_uses others = threads_during(analysis, &alone);

	vector_each(other, &others)
		add_tid(&tids, analysis, other->track);
	return tids;
}

static void add_timeline(struct json_report *writer, const struct kept_window *window)
{
	const struct analysis *analysis = writer->report->analysis;
	SCOPED(vector_deinit) suspect_vector parts = window_parts(analysis, window);
	SCOPED(tallies_deinit) struct tallies tids = choose_threads(analysis, window, &parts);

	finding_add_window(&writer->prose, analysis, window, &parts);
	json_report_say(writer, "finding");
	add_suspects(writer, "parts", &parts);
	json_report_add_path(writer, window, TIMELINE_PARTS);
	json_begin_array(&writer->json, "timeline");
	for (size_t i = 0; i < MIN(tids.all.count, TIMELINE_THREADS); i++) {
		const struct track *track =
			timeline_find(&analysis->timeline, tids.all.items[i].key);

		if (!track)
			continue;
		json_begin_object(&writer->json, NULL);
		json_report_add_thread(writer, track->thread);
		add_segments(writer, track, window);
		add_records(writer, track, window->range);
		json_end_object(&writer->json);
	}
	json_end_array(&writer->json);
}

void json_report_add_window(struct json_report *writer, const char *key,
			    const struct kept_window *window, bool with_timeline)
{
	struct json *json = &writer->json;
	struct budget budget = window_budget(writer->report->analysis, window);

	json_begin_object(json, key);
	json_unsigned(json, "id", window->id);
	json_string(json, "name", window->name);
	json_string(json, "label", window->label);
	json_report_add_thread(writer, window->thread);
	json_unsigned(json, "start_ns", window->range.start);
	json_unsigned(json, "duration_ns", budget.total);
	json_bool(json, "complete", window->ending == ENDED_COMPLETE);
	if (window->binding == BOUND_TO_CONNECTION) {
		json_string(json, "protocol", window->protocol);
		json_unsigned(json, "port", window->port);
		json_string(json, "peer", window->peer);
	}
	add_budget(writer, &budget);
	if (with_timeline)
		add_timeline(writer, window);
	json_end_object(json);
}

static void add_labels(struct json_report *writer, const struct study *study)
{
	struct json *json = &writer->json;

	json_begin_array(json, "labels");
	for (size_t i = 0; i < report_rows(writer->report, ROWS_LISTED, study->labels.count); i++) {
		const struct label_group *group = &study->labels.items[i];

		json_begin_object(json, NULL);
		json_string(json, "label", group->label);
		json_unsigned(json, "kept", group->count);
		json_unsigned(json, "total_ns", group->total);
		json_unsigned(json, "max_ns", group->max);
		json_unsigned(json, "baseline", group->baseline_count);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_threads(struct json_report *writer, const thread_uses *uses)
{
	json_begin_array(&writer->json, "threads");
	for (size_t i = 0; i < report_rows(writer->report, ROWS_LISTED, uses->count); i++) {
		json_begin_object(&writer->json, NULL);
		json_report_add_thread(writer, uses->items[i].track->thread);
		add_states(writer, uses->items[i].in);
		json_report_add_function(writer, "function", uses->items[i].function);
		json_end_object(&writer->json);
	}
	json_end_array(&writer->json);
}

static void add_slowest(struct json_report *writer, const struct window_group_set *kept)
{
	json_begin_array(&writer->json, "slowest");
	for (size_t i = 0; i < report_rows(writer->report, ROWS_LISTED, kept->windows.count); i++)
		json_report_add_window(writer, NULL, kept->windows.items[i], false);
	json_end_array(&writer->json);
}

void json_report_add_study(struct json_report *writer, const struct study *study)
{
	static const char *const verdicts[] = {
		[VERDICT_FOUND] = "found",
		[VERDICT_NONE_KEPT] = "none-kept",
		[VERDICT_NO_BASELINE] = "no-baseline",
		[VERDICT_TOO_FEW_WINDOWS] = "too-few-windows",
		[VERDICT_TOO_FEW_SAMPLES] = "too-few-samples",
		[VERDICT_NOT_SLOWER] = "not-slower",
		[VERDICT_SHARED] = "shared",
		[VERDICT_WAITS_UNKNOWN] = "waits-unknown",
		[VERDICT_JITTER] = "jitter",
		[VERDICT_ABANDONED] = "abandoned",
		[VERDICT_PARKED] = "parked",
		[VERDICT_NO_CAUSE] = "no-cause",
		[VERDICT_EVEN] = "even",
	};
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	json_string(json, "name", study->name);
	json_bool(json, "requests", study->is_of_requests);
	json_unsigned(json, "count", study->count);
	json_unsigned(json, "kept", study->kept.windows.count);
	json_unsigned(json, "incomplete", study->incomplete);
	json_unsigned(json, "threshold_ns", study->threshold);
	json_unsigned(json, "typical_ns", study->typical);
	json_string(json, "verdict", verdicts[study->verdict]);
	finding_add_study(&writer->prose, study);
	json_report_say(writer, "finding");
	add_budget(writer, &study->kept.budget);
	add_set(writer, "slow", &study->slow);
	add_set(writer, "baseline", &study->baseline);
	add_suspects(writer, "suspects", &study->suspects);
	add_suspects(writer, "leads", &study->leads);
	add_labels(writer, study);
	add_threads(writer, &study->threads);
	histogram_add_json_figures(json, &study->durations);

	if (!writer->index)
		add_slowest(writer, &study->kept);
	json_end_object(json);
}
