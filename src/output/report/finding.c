#include "output/report/finding.h"

#include "abi/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "output/report/truncation.h"

#define MOST_TOLD 3

static void add_wait_place(struct buffer *out, const struct lexicon *lexicon, u32 stack,
			   u32 function)
{
	u32 call = lexicon_exit(lexicon, stack);

	if (call != NO_FUNCTION && lexicon_function(lexicon, call)->layer == LAYER_KERNEL)
		call = telling_kernel_function(lexicon, stack);
	if (call != NO_FUNCTION) {
		prose_add_function(out, lexicon, call);
		buffer_add_text(out, " under ");
	}
	prose_add_function(out, lexicon, function);
}

void finding_add_activity(struct buffer *out, const struct lexicon *lexicon,
			  enum thread_state state, u32 stack, u32 function)
{
	if (state == STATE_RUNNABLE) {
		buffer_add_text(out, "waiting for a CPU");
	} else if (function == NO_FUNCTION) {
		buffer_add_text(out, state == STATE_BLOCKED ? "blocked" : "running");
	} else if (state == STATE_BLOCKED) {
		buffer_add_text(out, "waiting in ");
		add_wait_place(out, lexicon, stack, function);
	} else {
		buffer_add_text(out, "running ");
		prose_add_function(out, lexicon, function);
	}
}

void finding_add_holder(struct buffer *out, const struct lexicon *lexicon,
			const struct holder *holder)
{
	if (!holder->is_known) {
		buffer_add_text(out, "something that was not recorded");
	} else if (holder->kind == CAUSE_TASK) {
		buffer_add_text(out, "thread ");
		prose_add_name(out, lexicon_thread(lexicon, holder->thread)->comm);
	} else if (holder->kind == CAUSE_OUTSIDE) {
		buffer_add_text(out, "a task outside the recording");
	} else if (holder->kind == CAUSE_IDLE) {
		buffer_add_text(out, "an idle CPU");
	} else if (text_is(holder->interrupt, "timer")) {
		buffer_add_text(out, "a timer");
	} else {
		buffer_add_text(out, *holder->interrupt ? "the interrupt " : "an interrupt");
		if (*holder->interrupt)
			prose_add_name(out, holder->interrupt);
	}
}

static void add_culprit(struct buffer *out, const struct lexicon *lexicon,
			const struct suspect *suspect)
{
	const struct culprit *culprit = &suspect->culprit;

	if (!culprit->holder.is_known)
		return;
	if (culprit->holder.kind == CAUSE_IDLE) {
		buffer_add_text(out,
				" that was idle: it was slow to wake, or a CPU quota was spent");
		return;
	}
	buffer_add_text(out, culprit->share < 0.5   ? ", partly"
			     : culprit->share < 0.9 ? ", mostly"
						    : ",");
	buffer_add_text(out, suspect->state == STATE_RUNNABLE ? " behind " : " for ");
	finding_add_holder(out, lexicon, &culprit->holder);
	if (culprit->function == NO_FUNCTION ||
	    (!culprit->was_seen &&
	     lexicon_function(lexicon, culprit->function)->layer == LAYER_KERNEL))
		return;
	if (culprit->was_seen && culprit->state == STATE_BLOCKED) {
		buffer_add_text(out, ", which was itself ");
		finding_add_activity(out, lexicon, STATE_BLOCKED, culprit->holder.stack,
				     culprit->function);
	} else {
		buffer_add_text(out, culprit->was_seen ? ", which was in "
						       : ", which ended the wait in ");
		prose_add_function(out, lexicon, culprit->function);
	}
}

void finding_add_suspect(struct buffer *out, const struct lexicon *lexicon,
			 const struct suspect *suspect)
{
	const struct callee *callee = suspect->callees;

	finding_add_activity(out, lexicon, suspect->state, suspect->stack, suspect->function);
	if (suspect->state != STATE_ON_CPU) {
		add_culprit(out, lexicon, suspect);
	} else if (suspect->page_fault_share >= 1.0 / 3) {
		buffer_printf(out, ", %.0f%% of it in page faults",
			      100 * suspect->page_fault_share);
	} else if (callee->function != NO_FUNCTION && callee->share >= 0.5) {
		buffer_printf(out, ", %.0f%% of it in ", 100 * callee->share);
		if (lexicon_function(lexicon, callee->function)->layer == LAYER_KERNEL)
			buffer_add_text(out, "the kernel");
		else
			prose_add_function(out, lexicon, callee->function);
	}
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
		finding_add_suspect(out, lexicon, suspect);
		if (suspect->windows <= windows / 2)
			buffer_printf(
				out, " (%s%s in %s of them)",
				show_duration(suspect->excess * windows / suspect->windows).text,
				suspect->windows > 1 ? " each" : "",
				show_count(suspect->windows).text);
		buffer_add_char(out, '.');
	}
}

static void add_nothing_kept(struct buffer *out, const struct study *study)
{
	if (!study->count) {
		buffer_add_text(
			out, "No window began and ended while weir was recording. The code may not "
			     "have run, may be inlined, or may have run outside the scope or the "
			     "filter; 'weir stat' shows whether a probe fires.");
	} else if (study->is_chosen) {
		buffer_add_text(out, "No kept window has such a label.");
	} else if (study->threshold > study->durations.counts.max) {
		buffer_printf(out, "No window was slower than %s: the slowest of %s took %s.",
			      show_duration(study->threshold).text, show_count(study->count).text,
			      show_duration(study->durations.counts.max).text);
	} else {
		buffer_printf(out, "Of %s windows, none was kept.", show_count(study->count).text);
	}
}

static bool are_all_kept(const struct study *study)
{
	return !study->threshold && !study->baseline.windows.count;
}

static void add_durations(struct buffer *out, const struct study *study)
{
	const struct kept_window *slowest = study->slow.windows.items[0];
	size_t count = study->slow.windows.count;
	u64 mean = per_window(&study->slow, study->slow.budget.total);
	const char *kind = study->is_chosen ? "chosen " : are_all_kept(study) ? "" : "slow ";

	if (slowest->ending != ENDED_COMPLETE)
		kind = "unfinished ";
	if (count == 1)
		buffer_printf(out, "The one %swindow took %s", kind, show_duration(mean).text);
	else
		buffer_printf(out, "The %s %swindows took %s on average", show_count(count).text,
			      kind, show_duration(mean).text);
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
		return study->leads.count ? " That last is too rare to rule out chance." : "";
	case VERDICT_NO_BASELINE:
		if (are_all_kept(study))
			return " Every window was kept, so none is compared with another; to ask about "
			       "the slow ones, add --slower-than DURATION.";
		return " There is no baseline to compare with, so that is where the time went and not "
		       "yet a cause.";
	case VERDICT_TOO_FEW_WINDOWS:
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
		       "things. weir sees only threads; Go's block profile says what a goroutine waits for.";
	case VERDICT_WAITS_UNKNOWN:
		return " No cause stands out on a CPU, and the waits were not recorded: record again "
		       "without --no-off-cpu.";
	case VERDICT_JITTER:
		return " That much is the scheduler's ordinary jitter, so no cause is claimed.";
	case VERDICT_NO_CAUSE:
		return " No cause stands out: no one function or wait adds enough time, in enough of "
		       "them, to rule out chance.";
	default:
		return "";
	}
}

static void add_taker(struct buffer *out, const struct lexicon *lexicon, const struct track *taker,
		      const char *subject)
{
	if (!taker)
		return;
	buffer_printf(out, " %s ended on another thread, ", subject);
	prose_add_name(out, lexicon_thread(lexicon, taker->thread)->comm);
	buffer_add_text(out, ", where the cause is sought.");
}

/* Threads without a window are followed off the CPU only if all threads are kept. */
static void add_unseen_culprit(struct buffer *out, const struct study *study)
{
	const struct suspect *first = study->suspects.items;

	if (study->suspects.count && first->state == STATE_BLOCKED &&
	    first->culprit.holder.is_known && first->culprit.holder.kind == CAUSE_TASK &&
	    !first->culprit.was_seen)
		buffer_add_text(out, " The thread that it waited for hardly ran meanwhile; with "
				     "--window-scope all, its own waits are recorded.");
}

/* An incomplete window is not compared, but a hang must not go unmentioned. */
static void add_hang(struct buffer *out, const struct study *study)
{
	const struct kept_window *longest = study->kept.windows.items[0];

	if (longest != study->slow.windows.items[0] && longest->ending != ENDED_REPLACED)
		buffer_printf(out, " One more took %s and never ended; --window-id %llu shows it.",
			      show_duration(range_length(longest->range)).text, longest->id);
}

void finding_add_study(struct buffer *out, const struct study *study)
{
	const struct lexicon *lexicon = &study->evidence.analysis->lexicon;
	size_t windows = study->slow.windows.count;

	if (study->verdict == VERDICT_NONE_KEPT) {
		add_nothing_kept(out, study);
		return;
	}
	add_durations(out, study);
	add_taker(out, lexicon, study->taker, windows == 1 ? "It" : "They");
	add_suspects(out, lexicon, &study->suspects, "the difference", windows);
	add_unseen_culprit(out, study);
	add_suspects(out, lexicon, &study->leads,
		     study->suspects.count	     ? NULL
		     : study->baseline.windows.count ? "the difference"
						     : "that",
		     windows);
	buffer_add_text(out, explain(study));
	add_hang(out, study);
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

	buffer_printf(out, "Window %llu", window->id);
	if (*window->label) {
		buffer_add_text(out, ", ");
		prose_add_name(out, window->label);
		buffer_add_char(out, ',');
	}
	buffer_printf(out, " took %s on thread ", show_duration(range_length(window->range)).text);
	prose_add_name(out, lexicon_thread(&analysis->lexicon, window->thread)->comm);
	buffer_printf(out, "%s.", endings[window->ending]);
	add_taker(out, &analysis->lexicon, window->taker, "It");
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

static void add_top_functions(struct buffer *out, const struct analysis *analysis,
			      const struct profile *profile)
{
	SCOPED(tallies_deinit) struct tallies stacks = profile_stacks(profile);
	SCOPED(vector_deinit) function_uses uses = functions_of(&analysis->lexicon, &stacks);

	for (size_t i = 0; i < MIN(uses.count, 2) && uses.items[i].self_weight; i++) {
		buffer_printf(out, "%s %.0f%% in ", i ? " and" : ", with",
			      100.0 * (double)uses.items[i].self_weight / (double)stacks.weight);
		prose_add_function(out, &analysis->lexicon, uses.items[i].function);
	}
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
		buffer_add_char(out, '.');
	}
	if (analysis->samples && recording_find_stream(analysis->recording, SYSCALL_ENTRY_STREAM))
		buffer_add_text(
			out,
			" 'weir trace -i FILE' prints the system calls, and with -c sums them up.");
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
	caveats_add_truncation(caveats, analysis);
}
