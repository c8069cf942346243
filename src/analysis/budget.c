#include "analysis/budget.h"

/* Of so many windows, the samples are searched for a thread's main function. */
#define WINDOWS_SEARCHED 100

static void add_states(u64 in[STATE_COUNT], const struct analysis *analysis,
		       const struct track *track, struct index_range range)
{
	u64 blocked = track_wait_time(track, STATE_BLOCKED, range);

	in[STATE_ON_CPU] += ticks_time(analysis, track, range);
	in[STATE_RUNNABLE] +=
		MIN(track_wait_time(track, STATE_RUNNABLE, range), range_length(range) - blocked);
	in[STATE_BLOCKED] += blocked;
}

static void add_path(struct budget *budget, const struct analysis *analysis,
		     const struct kept_window *window)
{
	SCOPED(vector_deinit) leg_vector legs = path_of(analysis, window);

	vector_each(leg, &legs) {
		if (leg->reason == LEG_SERVED)
			add_states(budget->in, analysis, leg->track, leg->range);
		else if (leg->reason == LEG_QUEUED)
			budget->queued += range_length(leg->range);
		else
			budget->in[STATE_BLOCKED] += range_length(leg->range);
	}
}

struct budget window_budget(const struct analysis *analysis, const struct kept_window *window)
{
	struct budget budget = {
		.total = range_length(window->range),
		.shared = track_shared_time(window->track, window->range),
	};

	if (window->binding == BOUND_TO_CONNECTION)
		add_path(&budget, analysis, window);
	else
		add_states(budget.in, analysis, window->track, window->range);

	u64 rest =
		budget.total - budget.queued - budget.in[STATE_RUNNABLE] - budget.in[STATE_BLOCKED];

	if (analysis_has_waits(analysis) || rest < budget.in[STATE_ON_CPU])
		budget.in[STATE_ON_CPU] = rest;
	return budget;
}

void window_set_deinit(struct window_group_set *set)
{
	vector_deinit(&set->windows);
}

void window_set_add(struct window_group_set *set, const struct analysis *analysis,
		    const struct kept_window *window)
{
	struct budget budget = window_budget(analysis, window);

	vector_push(&set->windows, window);
	set->budget.total += budget.total;
	set->budget.queued += budget.queued;
	set->budget.shared += budget.shared;
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		set->budget.in[state] += budget.in[state];
}

static int by_duration(const void *left, const void *right)
{
	const struct kept_window *const *a = left, *const *b = right;

	return COMPARE(range_length((*b)->range), range_length((*a)->range))
		       ?: COMPARE((*a)->id, (*b)->id);
}

void window_set_rank(struct window_group_set *set)
{
	vector_sort(&set->windows, by_duration);
}

static int by_business(const void *left, const void *right)
{
	const struct thread_use *a = left, *b = right;

	return COMPARE(b->in[STATE_ON_CPU], a->in[STATE_ON_CPU])
		       ?: COMPARE(a->track->thread, b->track->thread);
}

thread_uses threads_during(const struct analysis *analysis, const struct window_group_set *set)
{
	thread_uses uses = {};

	vector_each(track, &analysis->timeline.tracks) {
		SCOPED(tallies_deinit) struct tallies sites = {};
		struct thread_use use = {*track};

		vector_each(window, &set->windows)
			add_states(use.in, analysis, *track, (*window)->range);
		for (size_t i = 0; i < set->windows.count;
		     i += set->windows.count / WINDOWS_SEARCHED + 1)
			ticks_each(tick, *track, set->windows.items[i]->range)
				tallies_add(&sites, lexicon_site(&analysis->lexicon, tick->stack),
					    1, 1);
		use.function = sites.count ? tallies_heaviest(&sites).key : NO_FUNCTION;
		if (sites.count || use.in[STATE_ON_CPU] || use.in[STATE_RUNNABLE] ||
		    use.in[STATE_BLOCKED])
			vector_push(&uses, use);
	}
	vector_sort(&uses, by_business);
	return uses;
}
