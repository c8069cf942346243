#include "analysis/study.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

#define SMALLEST_TIER 3

/* What a suspect needs to be worth naming, beside significance. */
#define LEAST_SAMPLES 8
#define LEAST_SHARE_OF_EXCESS 0.1
#define LEAST_SHARE_OF_USUAL 0.25
/* Taking a sample holds its window up, so the windows just above a low threshold have one each. */
#define SAMPLING_DELAY (50 * MICROSECOND)
/* On any machine, the slowest windows include those that some daemon held up for this long. */
#define JITTER (2 * MILLISECOND)
/*
 * What is too rare to test is still told if it is this much of the excess, and where it occurs this
 * many times the median's.
 */
#define OUTLIER_SHARE 0.25
#define OUTLIER_FACTOR 5
#define WORTH_DESCRIBING (10 * MILLISECOND) /* of a usual window, where none is slower */

static struct study *study_named(study_vector *studies, const struct recording *recording,
				 const char *name)
{
	vector_each(study, studies)
		if (text_is((*study)->name, name))
			return *study;

	struct study *study = NEW(struct study, .name = name, .durations.is_duration = true,
				  .incomplete = window_total(recording, name, WINDOW_INCOMPLETE),
				  .threshold = window_total(recording, name, WINDOW_THRESHOLD));

	return *vector_push(studies, study);
}

static bool is_chosen(const struct window_choice *choice, const struct kept_window *window)
{
	return range_length(window->range) >= choice->slower_than &&
	       (!choice->label || text_matches(window->label, choice->label));
}

static void apply_choice(struct study *study, const struct analysis *analysis,
			 const struct window_choice *choice)
{
	SCOPED(window_set_deinit) struct window_group_set all = study->kept;
	bool all_were_kept = !study->threshold && !study->baseline.windows.count;

	study->kept = (struct window_group_set){};
	vector_each(window, &all.windows) {
		if (is_chosen(choice, *window))
			window_set_add(&study->kept, analysis, *window);
		else if (all_were_kept && (*window)->ending == ENDED_COMPLETE)
			window_set_add(&study->baseline, analysis, *window);
	}
	study->threshold = MAX(study->threshold, choice->slower_than);
	study->is_chosen = choice->label;
}

/* A file that was cut short lacks its totals, so the windows in it stand in for them. */
static void count_windows(struct study *study)
{
	bool has_histogram = histogram_count(&study->durations.counts);
	u64 incomplete = 0;

	vector_each(window, &study->kept.windows) {
		if ((*window)->ending != ENDED_COMPLETE)
			incomplete++;
		else if (!has_histogram)
			histogram_add(&study->durations.counts, range_length((*window)->range));
	}
	vector_each(window, &study->baseline.windows)
		if (!has_histogram)
			histogram_add(&study->durations.counts, range_length((*window)->range));
	study->incomplete = MAX(study->incomplete, incomplete);
	study->count = histogram_count(&study->durations.counts) + study->incomplete;
}

/*
 * The windows of the lowest rank are compared. A file that was not thinned has some that only
 * seemed slow at the time, and a replaced window's time runs on past its unknown end.
 */
enum rank {
	RANK_SLOW,
	RANK_SEEMED_SLOW,
	RANK_UNFINISHED,
	RANK_REPLACED
};

static enum rank rank_of(const struct study *study, const struct kept_window *window)
{
	if (window->ending != ENDED_COMPLETE)
		return window->ending == ENDED_REPLACED ? RANK_REPLACED : RANK_UNFINISHED;
	return range_length(window->range) < study->threshold ? RANK_SEEMED_SLOW : RANK_SLOW;
}

static void form_sets(struct study *study, const struct analysis *analysis)
{
	const struct window_group_set *baseline = &study->baseline;
	enum rank lowest = RANK_REPLACED;

	window_set_rank(&study->kept);
	window_set_rank(&study->baseline);
	vector_each(window, &study->kept.windows)
		lowest = MIN(lowest, rank_of(study, *window));
	vector_each(window, &study->kept.windows)
		if (rank_of(study, *window) == lowest)
			window_set_add(&study->slow, analysis, *window);

	study->typical = histogram_percentile(&study->durations.counts, 50);
	if (baseline->windows.count)
		study->typical =
			range_length(baseline->windows.items[baseline->windows.count / 2]->range);
}

static int by_total(const void *left, const void *right)
{
	const struct label_group *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: strcmp(a->label, b->label);
}

static void group_by_label(struct study *study)
{
	SCOPED(tallies_deinit) struct tallies kept = {}, baseline = {};

	vector_each(window, &study->baseline.windows)
		tallies_add(&baseline, (uintptr_t)(*window)->label, 1, 0);
	vector_each(window, &study->kept.windows) {
		u64 key = (uintptr_t)(*window)->label, duration = range_length((*window)->range);
		size_t place = tallies_add(&kept, key, 1, duration);

		if (place == study->labels.count)
			vector_push(&study->labels,
				    {(*window)->label, .max = duration,
				     .baseline_count = tallies_get(&baseline, key).count});
		study->labels.items[place].count++;
		study->labels.items[place].total += duration;
	}
	if (study->labels.count == 1 && !*study->labels.items->label)
		study->labels.count = 0;
	vector_sort(&study->labels, by_total);
}

static double mean_of(const struct window_group_set *set, u64 sum)
{
	return (double)per_window(set, sum);
}

/* Whether even the clearest difference could pass the test, with room to spare. */
static bool has_enough_windows(const struct study *study)
{
	double slow = study->slow.windows.count, usual = study->baseline.windows.count;
	double log_of_ways = lgamma(slow + usual + 1) - lgamma(slow + 1) - lgamma(usual + 1);

	return slow > 1 && usual > 1 && log_of_ways > log(2 / SIGNIFICANCE);
}

/* Time that a hypervisor stole is on a CPU but has no samples, and is no function's fault. */
static bool is_well_sampled(const struct study *study, const struct suspect *suspect, double least)
{
	const double *scale = study->evidence.scale;
	double sampled = (double)suspect->time[GROUP_SLOW] / scale[GROUP_SLOW] -
			 (double)suspect->time[GROUP_BASELINE] / scale[GROUP_BASELINE];

	return !chain_own_step(&suspect->chain)->span.is_sample ||
	       (suspect->pieces >= LEAST_SAMPLES && suspect->excess >= SAMPLING_DELAY &&
		sampled >= least);
}

/*
 * A low threshold keeps many windows that are barely slow, among which a few terrible ones would
 * pass for chance. So the slowest quarter is tested too, and the slowest quarter of that.
 */
static size_t count_tiers(const struct study *study)
{
	size_t tiers = 1;

	if (study->threshold && !study->is_chosen)
		while (study->slow.windows.count >> 2 * tiers >= SMALLEST_TIER)
			tiers++;
	return tiers;
}

bool suspect_is_unexplained(const struct suspect *suspect)
{
	const struct chain_step *step = chain_own_step(&suspect->chain);

	return suspect->mechanism == MECHANISM_UNKNOWN && !chain_next(&suspect->chain, step) &&
	       !(step->span.sign && step->span.sign->what);
}

/*
 * What takes most of the extra time, in nearly all slow requests, is the answer whatever the test
 * says. That fails it if many usual requests have a little of the same, as under a CPU quota.
 */
static bool stands(const struct study *study, const struct suspect *lead)
{
	const struct window_group_set *slow = &study->slow;

	return lead->p_value < SIGNIFICANCE ||
	       (study->is_of_requests && lead->excess > per_window(slow, slow->budget.total) / 2 &&
		lead->windows > slow->windows.count * 3 / 4 && lead->excess >= JITTER);
}

static void test_leads(struct study *study, double least)
{
	size_t count = study->leads.count, tiers = count_tiers(study), undecided = count;
	AUTO_FREE u64 *measures = xcalloc(count, sizeof(*measures));
	AUTO_FREE double *p_values = xcalloc(count, sizeof(*p_values));

	for (size_t i = 0; i < count; i++)
		measures[i] = study->leads.items[i].measure;
	for (size_t tier = 0; tier < tiers && undecided; tier++) {
		evidence_test(&study->evidence, study->slow.windows.count >> 2 * tier, measures,
			      count, p_values);
		undecided = 0;
		for (size_t i = 0; i < count; i++) {
			double *p_value = &study->leads.items[i].p_value;

			*p_value = MIN(*p_value, p_values[i] * (double)tiers);
			undecided += *p_value >= SIGNIFICANCE;
		}
	}
	vector_each(lead, &study->leads)
		if (stands(study, lead) && is_well_sampled(study, lead, least) &&
		    !suspect_is_unexplained(lead))
			vector_push(&study->suspects, *lead);
}

static bool is_outlier(const struct study *study, const struct suspect *lead, double median_excess,
		       double least)
{
	/* A request's own path explains it, however few there are. */
	double factor = study->is_of_requests && !study->suspects.count ? 0.5 : OUTLIER_FACTOR;
	double each =
		(double)(lead->excess * study->slow.windows.count) / (double)MAX(lead->windows, 1);

	return !stands(study, lead) && is_well_sampled(study, lead, least) &&
	       each >= MAX(factor * median_excess, JITTER);
}

static bool rests_on_chance(const struct suspect *lead)
{
	return chain_own_step(&lead->chain)->span.is_sample && lead->pieces < TELLING_SAMPLES;
}

/* Its time for each slow window, and again for each in which it occurs, so that the worst count. */
static double gravity_of(const struct suspect *suspect)
{
	return (double)suspect->excess * (double)suspect->excess / (double)MAX(suspect->windows, 1);
}

/*
 * On a busy machine many requests wait a little for a CPU, which must not bury what stalls a few.
 */
static void put_contention_second(struct study *study)
{
	struct suspect *first = study->suspects.items;

	if (!study->is_of_requests || study->suspects.count < 2 ||
	    first->mechanism != MECHANISM_CPU_CONTENTION ||
	    gravity_of(first) >= gravity_of(first + 1))
		return;

	struct suspect contention = first[0];

	first[0] = first[1];
	first[1] = contention;
}

static bool is_only_jitter(const suspect_vector *suspects)
{
	const struct suspect *first = suspects->items;

	return suspects->count == 1 && first->state == STATE_RUNNABLE &&
	       first->mechanism == MECHANISM_CPU_CONTENTION &&
	       chain_own_step(&first->chain)->holder.kind != CAUSE_TASK && first->excess < JITTER;
}

static enum verdict why_none_stands(const struct study *study, double excess)
{
	const struct window_group_set *slow = &study->slow, *baseline = &study->baseline;
	double running = mean_of(slow, slow->budget.in[STATE_ON_CPU]) -
			 mean_of(baseline, baseline->budget.in[STATE_ON_CPU]);
	size_t samples = 0;

	vector_each(piece, &study->evidence.pieces)
		samples += piece->group == GROUP_SLOW && piece->span.is_sample;

	if (mean_of(slow, study->evidence.foreign[GROUP_SLOW]) > excess / 2)
		return VERDICT_PARKED;
	if (slow->budget.shared > slow->budget.total / 2 && !study->handed_to)
		return VERDICT_SHARED;
	if (running < excess / 2)
		return analysis_has_waits(study->evidence.analysis) ? VERDICT_NO_CAUSE
								    : VERDICT_WAITS_UNKNOWN;
	return samples < 2 * LEAST_SAMPLES ? VERDICT_TOO_FEW_SAMPLES : VERDICT_NO_CAUSE;
}

/* If all are slow alike, what they do is still an answer. */
static enum verdict describe_usual(struct study *study)
{
	static const struct window_group_set none;
	SCOPED(evidence_deinit) struct evidence evidence = {};

	if (study->typical >= WORTH_DESCRIBING) {
		evidence_init(&evidence, study->evidence.analysis, &study->baseline, &none, false);
		study->leads = suspects_find(&evidence, study->typical / 4);
	}
	return VERDICT_EVEN;
}

/* A request's lead is told as its cause, so it must rest on more than a stray sample. */
static enum verdict judge_few(struct study *study, double excess)
{
	if (!study->is_of_requests)
		return VERDICT_TOO_FEW_WINDOWS;
	vector_keep(lead, &study->leads, !rests_on_chance(lead));
	return study->leads.count ? VERDICT_TOO_FEW_WINDOWS : why_none_stands(study, excess);
}

static enum verdict judge(struct study *study)
{
	double usual = mean_of(&study->baseline, study->baseline.budget.total);
	double excess = mean_of(&study->slow, study->slow.budget.total) - usual;

	if (!study->slow.windows.count && study->count && !study->is_chosen &&
	    window_total(study->evidence.analysis->recording, study->name, WINDOW_EVEN))
		return describe_usual(study);
	if (!study->slow.windows.count)
		return VERDICT_NONE_KEPT;
	if (study->slow.windows.items[0]->ending == ENDED_REPLACED)
		return VERDICT_ABANDONED;

	/* One enormous window must not make a trifle of what slows all the others. */
	const struct kept_window *median = study->slow.windows.items[study->slow.windows.count / 2];
	double median_excess = (double)range_length(median->range) - usual;
	double least = MAX(LEAST_SHARE_OF_EXCESS * MIN(excess, median_excess),
			   LEAST_SHARE_OF_USUAL * usual);

	if (excess < least)
		return VERDICT_NOT_SLOWER;

	study->leads = suspects_find(&study->evidence, ceil(least));
	if (!study->baseline.windows.count)
		return VERDICT_NO_BASELINE;
	if (!has_enough_windows(study))
		return judge_few(study, excess);

	test_leads(study, least);
	vector_keep(
		lead, &study->leads,
		(is_outlier(study, lead, median_excess, least) || suspect_is_unexplained(lead)) &&
			(double)lead->excess >= OUTLIER_SHARE * excess);
	put_contention_second(study);
	if (is_only_jitter(&study->suspects)) {
		vector_push(&study->leads, study->suspects.items[--study->suspects.count]);
		return VERDICT_JITTER;
	}
	return study->suspects.count ? VERDICT_FOUND : why_none_stands(study, excess);
}

/* Requests pass from thread to thread as a matter of course, which is not worth a word. */
static const struct track *usual_ender(const struct analysis *analysis,
				       const struct window_group_set *set)
{
	const struct track *first = NULL;
	size_t count = 0;

	vector_each(window, &set->windows) {
		const struct track *ender = window_handed_to(analysis, *window);

		first = first ?: ender;
		count += ender && (*window)->binding != BOUND_TO_CONNECTION;
	}
	return count > set->windows.count / 2 ? first : NULL;
}

/* Whether the extra time is mostly in queues, and no few things that the server did explain it. */
static bool is_queue_unexplained(const struct study *study)
{
	const struct window_group_set *slow = &study->slow, *baseline = &study->baseline;
	double queued =
		mean_of(slow, slow->budget.queued) - mean_of(baseline, baseline->budget.queued);
	double excess =
		mean_of(slow, slow->budget.total) - mean_of(baseline, baseline->budget.total);
	double explained = 0;

	vector_each(suspect, study->suspects.count ? &study->suspects : &study->leads)
		explained += suspect_is_unexplained(suspect) ? 0 : (double)suspect->excess;
	return !study->evidence.all_queues_are_one && queued > MAX(excess / 2, JITTER) &&
	       explained < excess / 2;
}

static bool is_of_requests(const struct study *study, const struct analysis *analysis)
{
	const struct window_group_set *set =
		study->kept.windows.count ? &study->kept : &study->baseline;
	const struct stream *stream = analysis->streams.of[STREAM_WINDOW][GROUP_SLOW];

	if (set->windows.count)
		return set->windows.items[0]->binding == BOUND_TO_CONNECTION;
	return stream && stream->format && format_find(stream->format, "queued_ns");
}

static void complete(struct study *study, const struct analysis *analysis,
		     const struct window_choice *choice)
{
	count_windows(study);
	study->is_of_requests = is_of_requests(study, analysis);
	study->recorded_threshold = study->threshold;
	study->asked_threshold = choice->slower_than;
	if (choice->slower_than || choice->label)
		apply_choice(study, analysis, choice);
	form_sets(study, analysis);
	group_by_label(study);
	study->handed_to = usual_ender(analysis, &study->slow);
	if (study->handed_to ||
	    (study->slow.windows.count && study->slow.windows.items[0]->keying == KEYED_GLOBALLY))
		study->threads = threads_during(analysis, &study->slow);
	evidence_init(&study->evidence, analysis, &study->slow, &study->baseline, false);
	study->verdict = judge(study);
	if (!is_queue_unexplained(study))
		return;
	evidence_deinit(&study->evidence);
	vector_deinit(&study->suspects);
	vector_deinit(&study->leads);
	evidence_init(&study->evidence, analysis, &study->slow, &study->baseline, true);
	study->verdict = judge(study);
}

study_vector studies_new(const struct analysis *analysis, const struct window_choice *choice)
{
	const struct recording *recording = analysis->recording;
	study_vector studies = {};

	vector_each(histogram, &recording->histograms)
		if ((*histogram)->is_duration)
			study_named(&studies, recording, (*histogram)->name)->durations =
				**histogram;
	vector_each(track, &analysis->timeline.tracks) {
		vector_each(window, &(*track)->windows) {
			struct study *study = study_named(&studies, recording, window->name);

			window_set_add(window->group == GROUP_SLOW ? &study->kept
								   : &study->baseline,
				       analysis, window);
		}
	}
	vector_each(study, &studies)
		complete(*study, analysis, choice);
	return studies;
}

void studies_deinit(study_vector *studies)
{
	vector_each(each, studies) {
		struct study *study = *each;

		window_set_deinit(&study->kept);
		window_set_deinit(&study->slow);
		window_set_deinit(&study->baseline);
		evidence_deinit(&study->evidence);
		vector_deinit(&study->suspects);
		vector_deinit(&study->leads);
		vector_deinit(&study->labels);
		vector_deinit(&study->threads);
		free(study);
	}
	vector_deinit(studies);
}

suspect_vector window_parts(const struct analysis *analysis, const struct kept_window *window)
{
	SCOPED(window_set_deinit) struct window_group_set alone = {}, none = {};
	SCOPED(evidence_deinit) struct evidence evidence = {};

	window_set_add(&alone, analysis, window);
	evidence_init(&evidence, analysis, &alone, &none, false);
	return suspects_find(&evidence, alone.budget.total / 50);
}
