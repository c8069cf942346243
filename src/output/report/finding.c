#include "output/report/finding.h"

#include "abi/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "event/untimed.h"
#include "output/report/truncation.h"

#define MOST_TOLD 3

static const char *noun_of(const struct study *study)
{
	return study->is_of_requests ? "request" : "window";
}

/* Of the WINDOWS that were slow, if it is in no more than half. */
static void add_few(struct buffer *out, const struct suspect *suspect, size_t windows)
{
	const struct chain_step *first = suspect->chain.steps;

	if (suspect->windows > windows / 2)
		return;
	buffer_printf(out, " (%s%s in %s of them",
		      show_duration(suspect->excess * windows / suspect->windows).text,
		      suspect->windows > 1 ? " each" : "", show_count(suspect->windows).text);
	if (first->label && !mechanisms[first->span.mechanism].is_anywhere &&
	    !suspect_is_unexplained(suspect)) {
		buffer_add_text(out, ", serving ");
		prose_add_name(out, first->label);
	}
	buffer_add_char(out, ')');
}

/* The first sentence says that the time is part OF_WHAT; with NULL, it follows others. */
static void add_suspects(struct buffer *out, const struct lexicon *lexicon,
			 const suspect_vector *suspects, const char *of_what, size_t windows)
{
	for (size_t i = 0; i < MIN(suspects->count, MOST_TOLD); i++) {
		const struct suspect *suspect = &suspects->items[i];

		if (i || !of_what)
			buffer_printf(out, " Another %s was ", show_duration(suspect->excess).text);
		else
			buffer_printf(out, " %s of %s was ", show_duration(suspect->excess).text,
				      of_what);
		story_add_suspect(out, lexicon, suspect);
		add_few(out, suspect, windows);
		buffer_add_char(out, '.');
	}
}

static void add_threshold_option(struct buffer *out, u64 threshold)
{
	struct shown shown = show_duration(threshold);
	int digits = (int)strcspn(shown.text, " ");

	buffer_printf(out, "--slower-than %.*s%s", digits, shown.text, shown.text + digits + 1);
}

/* One that the slowest 1% reach, or in a short run enough of them to compare. */
static void suggest_threshold(struct buffer *out, const struct study *study)
{
	const struct histogram_counts *counts = &study->durations.counts;
	u64 count = histogram_count(counts);

	if (!count)
		return;

	double percent = count >= 1000 ? 99 : count >= 20 ? 90 : 50;
	u64 threshold =
		histogram_bucket_low(histogram_bucket(histogram_percentile(counts, percent)));

	buffer_printf(out, " To see the slowest %.0f%%, %s with ", 100 - percent,
		      threshold < study->recorded_threshold || study->verdict == VERDICT_EVEN
			      ? "record again"
			      : "report");
	add_threshold_option(out, threshold);
	buffer_add_char(out, '.');
}

static void add_threshold_too_low(struct buffer *out, const struct study *study)
{
	if (!study->asked_threshold || study->asked_threshold >= study->recorded_threshold)
		return;
	buffer_printf(out, " The recording kept only %ss from %s up, so ", noun_of(study),
		      show_duration(study->recorded_threshold).text);
	add_threshold_option(out, study->asked_threshold);
	buffer_add_text(out, " needs a new recording.");
}

static void add_nothing_kept(struct buffer *out, const struct study *study)
{
	if (!study->count && study->is_of_requests) {
		buffer_add_text(
			out, "No request was served while weir was recording. It counts those on "
			     "TCP and Unix stream sockets that a process in scope has accepted.");
	} else if (!study->count) {
		buffer_add_text(
			out, "No window began and ended while weir was recording. The code may not "
			     "have run, may be inlined, or may have run outside the scope or the "
			     "filter; 'weir stat' shows whether a probe fires.");
	} else if (study->is_chosen) {
		buffer_printf(out, "No kept %s has such a label.", noun_of(study));
	} else if (study->threshold > study->durations.counts.max) {
		buffer_printf(out, "No %s was slower than %s: the slowest of %s took %s.",
			      noun_of(study), show_duration(study->threshold).text,
			      show_count(study->count).text,
			      show_duration(study->durations.counts.max).text);
		suggest_threshold(out, study);
	} else {
		buffer_printf(out, "Of %s %ss, none was kept.", show_count(study->count).text,
			      noun_of(study));
	}
}

static bool are_all_kept(const struct study *study)
{
	return !study->threshold && !study->baseline.windows.count;
}

/* In a storm only a sample of them is kept, and the histogram knows better how many there were. */
static void add_slow_requests(struct buffer *out, const struct study *study, u64 mean)
{
	u64 kept = study->slow.windows.count;
	u64 over = study->threshold
			   ? histogram_count_from(&study->durations.counts, study->threshold)
			   : 0;
	u64 count = MAX(kept, over);

	buffer_printf(out, "%s%s of %s requests %s slow: %s", count > kept ? "At least " : "",
		      show_count(count).text, show_count(study->count).text,
		      count == 1 ? "was" : "were", show_duration(mean).text);
}

/* Says the commonest label of the slow requests, if it is all there is or sets them apart. */
static void add_labels(struct buffer *out, const struct study *study)
{
	const struct label_group *most = study->labels.items;
	size_t count = study->kept.windows.count;

	if (!study->is_of_requests || !study->labels.count || study->is_chosen)
		return;
	vector_each(group, &study->labels)
		most = group->count > most->count ? group : most;

	double share = (double)most->count / (double)count;
	double usual = (double)most->baseline_count / (double)MAX(study->baseline.windows.count, 1);

	if (!*most->label || (most->count < count && (share < 0.5 || share < 1.5 * usual)))
		return;
	if (most->count < count)
		buffer_printf(out, " %.0f%% were ", 100 * share);
	else
		buffer_add_text(out, count == 1 ? " It was " : " All were ");
	prose_add_name(out, most->label);
	if (study->baseline.windows.count && usual < share / 1.5)
		buffer_printf(out, ", against %.0f%% of the usual ones", 100 * usual);
	buffer_add_char(out, '.');
}

static void add_even(struct buffer *out, const struct study *study)
{
	const struct histogram_counts *counts = &study->durations.counts;

	buffer_printf(
		out,
		"Latency is even, and no %s stands apart: of %s, half took up to %s, 99%% up to %s "
		"and the slowest %s.",
		noun_of(study), show_count(study->count).text,
		show_duration(histogram_percentile(counts, 50)).text,
		show_duration(histogram_percentile(counts, 99)).text,
		show_duration(counts->max).text);
	add_suspects(out, &study->evidence.analysis->lexicon, &study->leads, "a usual one",
		     study->baseline.windows.count);
	suggest_threshold(out, study);
}

static void add_durations(struct buffer *out, const struct study *study)
{
	const struct kept_window *slowest = study->slow.windows.items[0];
	size_t count = study->slow.windows.count;
	u64 mean = per_window(&study->slow, study->slow.budget.total);
	const char *kind = study->is_chosen ? "chosen " : are_all_kept(study) ? "" : "slow ";

	if (slowest->ending != ENDED_COMPLETE)
		kind = "unfinished ";
	if (study->is_of_requests && text_is(kind, "slow "))
		add_slow_requests(out, study, mean);
	else if (count == 1)
		buffer_printf(out, "The one %s%s took %s", kind, noun_of(study),
			      show_duration(mean).text);
	else
		buffer_printf(out, "The %s %s%ss took %s on average", show_count(count).text, kind,
			      noun_of(study), show_duration(mean).text);
	if (range_length(slowest->range) / 3 > mean)
		buffer_printf(out, " and %s at worst",
			      show_duration(range_length(slowest->range)).text);
	if (*kind && study->typical)
		buffer_printf(out, ", against a typical %s", show_duration(study->typical).text);
	buffer_add_char(out, '.');
}

static const char *explain(const struct study *study)
{
	const struct stream *sampler = study->evidence.analysis->sampler;

	switch (study->verdict) {
	case VERDICT_FOUND:
		return study->leads.count && !suspect_is_unexplained(vector_last(&study->leads))
			       ? " That last is too rare to rule out chance."
			       : "";
	case VERDICT_NO_BASELINE:
		if (are_all_kept(study))
			return " All were kept, so none is compared with another; to ask about "
			       "the slow ones, add --slower-than DURATION.";
		return " There is no baseline to compare with, so that is where the time went and not "
		       "yet a cause.";
	case VERDICT_TOO_FEW_WINDOWS:
		if (study->is_of_requests)
			return " That is what happened, but too few were slow to say that it recurs.";
		return " There are too few windows to tell a cause from chance: record for longer.";
	case VERDICT_TOO_FEW_SAMPLES:
		if (!sampler || !stream_follows_cpu_time(sampler))
			return " The extra time was on a CPU, and no sampler of time says where: record "
			       "again with -e cpu-clock.";
		return " The extra time was on a CPU, but there are too few samples to name a cause: "
		       "record for longer, or with a higher -F.";
	case VERDICT_NOT_SLOWER:
		return " That is too small a difference to have a cause worth naming.";
	case VERDICT_SHARED:
		return " For most of that time other windows were open on the same thread, so no cause "
		       "can be told from theirs; kinds of window that enclose each other are best "
		       "recorded apart.";
	case VERDICT_ABANDONED:
		return " Each was left by a throw or a jump, or begun again, so its real end is unknown "
		       "and no cause is claimed.";
	case VERDICT_PARKED:
		return " For most of the extra time the goroutine was parked, and its thread did other "
		       "things. Under --window %request weir follows goroutines, and says what they wait for.";
	case VERDICT_WAITS_UNKNOWN:
		return " No cause stands out on a CPU, and the waits were not recorded: record again "
		       "without --no-off-cpu.";
	case VERDICT_JITTER:
		return " That much is the scheduler's ordinary jitter, so no cause is claimed.";
	case VERDICT_NO_CAUSE:
		if (study->is_of_requests && study->leads.count)
			return suspect_is_unexplained(study->leads.items)
				       ? ""
				       : " That is what happened, but too seldom to say that it recurs.";
		return " No cause stands out: no one function or wait adds enough time, in enough of "
		       "them, to rule out chance.";
	default:
		return "";
	}
}

static void add_ender(struct buffer *out, const struct lexicon *lexicon, const struct track *ender,
		      const char *subject)
{
	if (!ender)
		return;
	buffer_printf(out, " %s ended on another thread, ", subject);
	prose_add_name(out, lexicon_thread(lexicon, ender->thread)->comm);
	buffer_add_text(out, ", where the cause is sought.");
}

/* An incomplete window is not compared, but a hang must not go unmentioned. */
static void add_hang(struct buffer *out, const struct study *study)
{
	const struct kept_window *longest = study->kept.windows.items[0];

	if (longest != study->slow.windows.items[0] && longest->ending != ENDED_REPLACED)
		buffer_printf(out, " One more took %s and never ended; --window-id %llu shows it.",
			      show_duration(range_length(longest->range)).text, longest->id);
}

static void add_comparison(struct buffer *out, const struct study *study)
{
	const struct lexicon *lexicon = &study->evidence.analysis->lexicon;
	size_t windows = study->slow.windows.count;

	add_durations(out, study);
	add_labels(out, study);
	add_ender(out, lexicon, study->handed_to, windows == 1 ? "It" : "They");
	add_suspects(out, lexicon, &study->suspects, "the difference", windows);
	add_suspects(out, lexicon, &study->leads,
		     study->suspects.count	     ? NULL
		     : study->baseline.windows.count ? "the difference"
						     : "that",
		     windows);
	buffer_add_text(out, explain(study));
	add_hang(out, study);
}

void finding_add_study(struct buffer *out, const struct study *study)
{
	if (study->verdict == VERDICT_NONE_KEPT)
		add_nothing_kept(out, study);
	else if (study->verdict == VERDICT_EVEN)
		add_even(out, study);
	else
		add_comparison(out, study);
	add_threshold_too_low(out, study);
}

const struct suspect *finding_chief(const struct study *study)
{
	if (study->suspects.count)
		return study->suspects.items;
	return study->leads.count && study->verdict != VERDICT_JITTER ? study->leads.items : NULL;
}

void finding_add_window(struct buffer *out, const struct analysis *analysis,
			const struct kept_window *window, const suspect_vector *parts)
{
	static const char *const endings[ENDING_COUNT] = {
		[ENDED_COMPLETE] = "",
		[ENDED_REPLACED] = " until the next began, and never ended",
		[ENDED_WITH_THREAD] = " until the thread died",
		[ENDED_AT_LIMIT] = " until it was given up, still open",
		[ENDED_WITH_RUN] = " until the recording ended",
		[ENDED_BY_CLOSE] = " until its connection was closed, with no reply",
	};

	bool is_request = window->binding == BOUND_TO_CONNECTION;

	buffer_printf(out, "%s %llu", is_request ? "Request" : "Window", window->id);
	if (*window->label) {
		buffer_add_text(out, ", ");
		prose_add_name(out, window->label);
		buffer_add_char(out, ',');
	}
	buffer_printf(out, " took %s on thread ", show_duration(range_length(window->range)).text);
	prose_add_name(out, lexicon_thread(&analysis->lexicon, window->thread)->comm);
	buffer_printf(out, "%s.", endings[window->ending]);
	if (!is_request)
		add_ender(out, &analysis->lexicon, window_handed_to(analysis, window), "It");
	add_suspects(out, &analysis->lexicon, parts, "that", 1);
}

static void add_why_empty(struct buffer *out, const struct analysis *analysis)
{
	const char *why =
		"No hit of a probe was recorded. One is only if it is in scope, the gate is "
		"open, its filter passes it and its scriptlet returns nonzero; 'weir stat' "
		"shows whether a probe fires.";

	if (analysis->recording->cut_short)
		why = "It was cut short before the first was written.";
	else if (analysis->lost)
		why = "All of them were lost; a larger -m gives them more room.";
	else if (analysis->streams.of[STREAM_TRIGGER][GROUP_SLOW])
		why = "Nothing is kept until a trigger fires, and none did.";
	else if (analysis->streams.of[STREAM_WINDOW][GROUP_SLOW])
		why = "Nothing is kept outside windows, and there was none; 'weir stat' shows whether "
		      "a probe fires.";
	else if (analysis->recording->histograms.count)
		why = "It has only histograms.";
	else if (analysis->sampler)
		why = "A sampler sees only tasks that are running: they may have been asleep or too "
		      "short-lived, or the gate may never have opened.";
	buffer_printf(out, "The recording has no samples. %s", why);
}

/* Ends the sentence. */
static void add_top_functions(struct buffer *out, const struct analysis *analysis,
			      const struct profile *profile)
{
	SCOPED(tallies_deinit) struct tallies stacks = profile_stacks(profile);
	SCOPED(vector_deinit) function_uses uses = functions_of(&analysis->lexicon, &stacks);
	const struct function *unnamed = NULL;

	for (size_t i = 0; i < MIN(uses.count, 2) && uses.items[i].self_weight; i++) {
		const struct function *function =
			lexicon_function(&analysis->lexicon, uses.items[i].function);

		buffer_printf(out, "%s %.0f%% in ", i ? " and" : ", with",
			      100.0 * (double)uses.items[i].self_weight / (double)stacks.weight);
		prose_add_function(out, &analysis->lexicon, uses.items[i].function);
		if (!unnamed && function_lacks_name(function))
			unnamed = function;
	}
	buffer_add_text(out, unnamed ? ". " : ".");
	if (unnamed)
		advice_add_for_name(out, unnamed);
}

void finding_add_recording(struct buffer *out, const struct analysis *analysis)
{
	size_t told = 0;

	if (!analysis->samples)
		add_why_empty(out, analysis);
	vector_each(profile, &analysis->profiles) {
		const struct stream *stream = profile->stream;

		if (!profile->stacks.count || (told && stream_is_bookkeeping(stream)) ||
		    told == MOST_TOLD)
			continue;
		buffer_add_text(out, told++ ? " " : "");
		prose_add_name(out, stream->name);
		buffer_add_text(out, " has ");
		prose_add_count(out, profile->stacks.count, stream_noun(stream));
		if (stream == analysis->sampler)
			add_top_functions(out, analysis, profile);
		else
			buffer_add_char(out, '.');
	}
	if (analysis->samples && recording_find_stream(analysis->recording, SYSCALL_ENTRY_STREAM))
		buffer_add_text(
			out,
			" 'weir trace -i FILE' prints the system calls, and with -c sums them up.");
}

static void list_untimed(string_vector *caveats, const struct recording *recording)
{
	vector_each(histogram, &recording->histograms) {
		for (enum untimed kind = 0; kind < UNTIMED_COUNT; kind++) {
			AUTO_FREE char *clause = untimed_describe(
				kind, untimed_total(recording, (*histogram)->name, kind));

			if (clause)
				vector_push(caveats, xasprintf("%s.", clause));
		}
	}
}

static void list_samples(string_vector *caveats, const struct recording *recording)
{
	vector_each(histogram, &recording->histograms) {
		u64 left_out = window_total(recording, (*histogram)->name, WINDOW_LEFT_OUT);

		if (left_out)
			vector_push(
				caveats,
				xasprintf(
					"So many were slow that weir kept a fair sample, and only counted %s more.",
					show_count(left_out).text));
	}
}

void finding_list_caveats(string_vector *caveats, const struct analysis *analysis)
{
	if (analysis->recording->cut_short)
		vector_push(caveats,
			    xstrdup("The recording was cut short, so its end and its totals "
				    "are missing."));
	if (analysis->lost)
		vector_push(caveats,
			    xasprintf("Lost events: %s, beside %s recorded. The figures may be "
				      "off; a larger -m gives events more room.",
				      show_count(analysis->lost).text,
				      show_count(analysis->samples).text));
	list_samples(caveats, analysis->recording);
	list_untimed(caveats, analysis->recording);
	caveats_add_truncation(caveats, analysis);
}
