/* What a run says about its windows and triggers, while it goes on and at its end. */
#include "base/log.h"
#include "base/units.h"
#include "capture/windows/run.h"
#include "retain/retainer.h"

#include <stdio.h>

/* The two arguments of "%s window%s". */
#define COUNTED(count) show_count(count).text, (count) == 1 ? "" : "s"

void windows_show_status(const struct windows *windows)
{
	struct tracer *tracer = windows->tracer;
	struct histogram_counts all = {};
	u64 kept = 0;

	vector_each(watched, &windows->sets) {
		histogram_merge(&all, &(*watched)->durations->counts);
		kept += MIN((*watched)->kept[GROUP_SLOW], windows->plan->slowness.count ?: ~0ULL);
	}
	if (windows->plan->has_windows)
		snprintf(tracer->status, sizeof(tracer->status),
			 "%.15s %s  %.15s kept  p50 %.15s  p99 %.15s",
			 show_count(histogram_count(&all)).text,
			 windows->plan->has_requests ? "requests" : "windows",
			 show_count(kept).text, show_duration(histogram_percentile(&all, 50)).text,
			 show_duration(histogram_percentile(&all, 99)).text);
	else if (windows->plan->has_triggers)
		snprintf(tracer->status, sizeof(tracer->status), "%s trigger%s",
			 COUNTED(windows->trigger_count));
}

#define say(windows, ...) vector_push(&(windows)->tracer->summary, xasprintf(__VA_ARGS__))

static void add_choice(struct buffer *line, const struct windows *windows,
		       const struct watched_set *watched)
{
	const struct slowness *slowness = &windows->plan->slowness;

	buffer_printf(line, ", %s kept", show_count(watched->kept[GROUP_SLOW]).text);
	if (windows->thinned.parts > 1 && watched->line.duration &&
	    (slowness->is_automatic || !slowness->duration))
		buffer_add_text(line, " (each part has its own threshold)");
	else if (slowness->percentile)
		buffer_printf(line, " (p%g settled on %s)", slowness->percentile,
			      show_duration(watched->line.duration).text);
	else if (watched->line.is_even && !watched->kept[GROUP_SLOW])
		buffer_add_text(line, " (none stands apart)");
	else if (slowness->is_automatic)
		buffer_printf(line, " (auto drew the line at %s)",
			      show_duration(watched->line.duration).text);
	else if (watched->line.duration)
		buffer_printf(line, " (%s or more)", show_duration(watched->line.duration).text);
	if (windows->plan->baseline)
		buffer_printf(line, ", %s more as a baseline",
			      show_count(watched->kept[GROUP_BASELINE]).text);
}

static void say_figures(const struct windows *windows, const struct watched_set *watched)
{
	const struct histogram_counts *counts = &watched->durations->counts;
	struct buffer line = {};

	buffer_printf(&line, "%s: %s window%s", watched->durations->name,
		      COUNTED(histogram_count(counts) + watched_incomplete(watched)));
	add_choice(&line, windows, watched);
	if (histogram_count(counts))
		buffer_printf(&line, "; p50 %s, p99 %s, max %s",
			      show_duration(histogram_percentile(counts, 50)).text,
			      show_duration(histogram_percentile(counts, 99)).text,
			      show_duration(counts->max).text);
	vector_push(&windows->tracer->summary, buffer_take(&line));
}

static void say_remarks(const struct windows *windows, const struct watched_set *watched)
{
	static const char *const remarks[COUNTER_COUNT] = {
		[ENDED_REPLACED] = "incomplete: begun again, or left without a return",
		[ENDED_WITH_THREAD] = "incomplete: the thread ended",
		[ENDED_WITH_RUN] = "incomplete: still open at the end",
		[ENDED_BY_CLOSE] = "incomplete: closed before any reply",
		[COUNTER_CANCELLED] = "cancelled",
		[COUNTER_UNMATCHED] = "unmatched: an end whose key had no open window",
		[COUNTER_NESTED] = "nested: a call that is part of the window around it",
	};
	const char *name = watched->durations->name;
	u64 expired = watched_count(watched, ENDED_AT_LIMIT);
	u64 overflow = watched_count(watched, COUNTER_OVERFLOW);

	for (u32 counter = 0; counter < COUNTER_COUNT; counter++)
		if (remarks[counter] && watched_count(watched, counter))
			say(windows, "%s: %s %s", name,
			    show_count(watched_count(watched, counter)).text, remarks[counter]);
	if (expired)
		say(windows,
		    "%s: %s incomplete: never ended within the limit of %s, which --window-limit sets",
		    name, show_count(expired).text, show_duration(windows->plan->limit).text);
	if (overflow)
		log_warning(
			"%s: %s window%s overflowed the table and went untimed, as more than %s were open; "
			"--max-windows makes room",
			name, COUNTED(overflow), show_count(windows->plan->capacity).text);
}

/* Only whole buckets count, and kept windows may be incomplete, so there can be more. */
static void say_missed(const struct windows *windows, const struct watched_set *watched)
{
	const struct slowness *slowness = &windows->plan->slowness;
	u64 slow = windows->thinned.sets[watched->set.index].slow;

	if (slow <= watched->kept[GROUP_SLOW] || slowness->count || !windows->thinned.parts)
		return;
	if (watched_current_judge(watched)->slowness.sample && !slowness->percentile)
		say(windows, "%s: %s were slow, so those kept are a fair sample and the slowest",
		    watched->durations->name, show_count(slow).text);
	else if (slowness->percentile)
		say(windows,
		    "%s: at least %s more as slow, passed over while the run was slower; "
		    "--slower-than with a duration misses none",
		    watched->durations->name, show_count(slow - watched->kept[GROUP_SLOW]).text);
}

static const char *likely_reasons(const struct planned_window *planned)
{
	if (!planned)
		return "the scriptlet did not reach weir_window_begin() in a task in scope";
	if (planned->source == SOURCE_LOOP)
		return "no thread in scope returned from epoll, poll or select; a loop on io_uring or "
		       "on blocking reads needs --start and --stop";
	if (planned->begins.items[0].probe->sites.items[0].hook == HOOK_UPROBE)
		return "it was not called, its callers have it inlined, or the program runs another "
		       "copy of the file";
	return "it was not reached, or only by tasks out of scope";
}

static void summarize_set(const struct windows *windows, const struct watched_set *watched)
{
	const struct planned_window *planned = watched->planned;
	u64 begun = histogram_count(&watched->durations->counts) + watched_incomplete(watched);

	/* Their own source says why no request came. */
	if (!begun && planned && planned->source == SOURCE_REQUEST)
		return;
	if (!begun && !watched_count(watched, COUNTER_CANCELLED))
		log_warning("the window %s never fired: %s%s", watched->durations->name,
			    planned && planned->begins.items[0].filter
				    ? "--filter rejected every hit, or "
				    : "",
			    likely_reasons(planned));
	else if (windows->tracer->plan->request->mode != MODE_STAT)
		say_figures(windows, watched);
	say_missed(windows, watched);
	say_remarks(windows, watched);
}

static void summarize_triggers(const struct windows *windows)
{
	const struct window_plan *plan = windows->plan;

	if (windows->trigger_count)
		say(windows, "%s trigger%s, with %s before and %s after",
		    COUNTED(windows->trigger_count), show_duration(plan->rules.trigger.before).text,
		    show_duration(plan->rules.trigger.after).text);
	else if (plan->triggers.count || !plan->has_windows)
		log_warning(
			"no trigger fired, so nothing was kept for one; SIGUSR2 to weir is a trigger too");
}

static void summarize_retention(const struct windows *windows)
{
	const struct retainer_strain *strain = retainer_strain(windows->retainer);

	if (windows->plan->has_triggers)
		summarize_triggers(windows);
	else if (windows->was_signalled && !windows->tracer->plan->request->switching.on_trigger)
		say(windows, "SIGUSR2 was no trigger; --before or --after makes it one");
	if (strain->short_of_margin)
		log_warning(
			"%s time%s, the start of what was to be kept had gone for want of memory; --max-memory allows more",
			COUNTED(strain->short_of_margin));
	if (windows->needs_thinning && !windows->thinned.parts &&
	    windows->tracer->plan->request->mode == MODE_RECORD)
		say(windows,
		    "this output cannot be rewritten or is incomplete, so it also holds what only seemed worth keeping at the time");
}

void windows_summarize(const struct windows *windows)
{
	vector_each(watched, &windows->sets)
		summarize_set(windows, *watched);
	if (windows->retainer)
		summarize_retention(windows);
}
