/*
 * The kernel counts windows for the whole run. Each epoch gets its share, and a judge of its own.
 */
#include "base/clock.h"
#include "capture/windows/run.h"
#include "retain/retainer.h"
#include "runtime/histogram.h"

static bool is_divided(const struct windows *windows)
{
	return switching_is_on(&windows->tracer->plan->request->switching);
}

static u64 count_delivered(const struct tracer *tracer)
{
	u64 sum = 0;

	for (size_t i = 0; i < tracer->recording->streams.count; i++)
		sum += tracer->outcome.streams[i].delivered;
	return sum;
}

void watched_begin(const struct windows *windows, struct watched_set *watched)
{
	struct judged_set *set =
		NEW(struct judged_set, watched->durations->name, watched->keying, .end = ~0ULL);

	judge_init(&set->judge, &windows->plan->slowness, windows->plan->baseline);
	set->judge.lacks_verdict = !windows->tracer->plan->request->writes_files;
	if (is_divided(windows))
		judge_divide(&set->judge);
	if (watched->epochs.count)
		judge_succeed(&set->judge, watched_current_judge(watched),
			      &(*vector_last(&watched->epochs))->durations);
	vector_push(&watched->epochs, set);
	judge_steer(&set->judge, watched->set.control);
}

void watched_take_stock(const struct windows *windows, struct watched_set *watched)
{
	struct judged_set *set = *vector_last(&watched->epochs);

	watched->stocked = clock_now();
	histogram_area_read(&watched->set.durations, &watched->durations->counts);
	window_set_total(windows->tracer->recording, set->name, WINDOW_INCOMPLETE,
			 watched_incomplete(watched));
	set->durations = watched->durations->counts;
	histogram_subtract(&set->durations, &watched->counted);
	judge_economize(&set->judge, count_delivered(windows->tracer) - windows->delivered_before);
	judge_observe(&set->judge, &set->durations);
	judge_steer(&set->judge, watched->set.control);
	watched->line = (struct line){judge_threshold(&set->judge), set->judge.line.is_even};
}

static struct judged_set *epoch_at(const struct watched_set *watched, u64 time)
{
	struct judged_set **set = watched->epochs.items;

	while ((*set)->end < time)
		set++;
	return *set;
}

/* A request is known to be over only some time after its end, and the kernel counts it then. */
static void move_count(struct watched_set *watched, struct judged_set *from, struct judged_set *to,
		       u64 duration)
{
	u64 *bucket = &from->durations.buckets[histogram_bucket(duration)];

	if (!*bucket)
		return;
	--*bucket;
	from->durations.sum -= MIN(duration, from->durations.sum);
	histogram_add(&to->durations, duration);
	judge_observe(&to->judge, &to->durations);
	if (from == *vector_last(&watched->epochs))
		histogram_add(&watched->counted, duration);
}

enum window_group watched_judge(struct windows *windows, struct watched_set *watched,
				const struct window *window, u64 time)
{
	struct judged_set *set = epoch_at(watched, MIN(window->start + window->duration, time));
	struct judged_set *counted_in = epoch_at(watched, time);

	/* One window can move an automatic line. */
	if ((set->judge.slowness.is_automatic || set != counted_in) && time > watched->stocked)
		watched_take_stock(windows, watched);
	if (set != counted_in && window->ending == ENDED_COMPLETE)
		move_count(watched, counted_in, set, window->duration);

	enum window_group group = judge_accept(&set->judge, window);

	if (group == GROUP_COUNT)
		return group;
	windows->needs_thinning |= set->judge.overshot;
	watched->kept[group]++;
	/* The first windows may come by the thousand before the first poll. */
	if (__builtin_popcountll(++set->accepted[group]) == 1)
		watched_take_stock(windows, watched);
	return group;
}

void windows_end_epoch(struct source *source, u64 time)
{
	struct windows *windows = container_of(source, struct windows, source);

	vector_each(each, &windows->sets) {
		struct watched_set *watched = *each;

		watched_take_stock(windows, watched);
		watched->counted = watched->durations->counts;
		(*vector_last(&watched->epochs))->end = time;
		watched_begin(windows, watched);
	}
	windows->delivered_before = count_delivered(windows->tracer);
}

static void add_results(struct recording *results, const struct judged_set *set)
{
	recording_histogram(results, set->name)->counts = set->durations;
	window_set_total(results, set->name, WINDOW_THRESHOLD, judge_threshold(&set->judge));
	if (!set->judge.slowness.is_automatic)
		return;
	window_set_total(results, set->name, WINDOW_AUTOMATIC, true);
	window_set_total(results, set->name, WINDOW_EVEN, set->judge.line.is_even);
}

void windows_describe_epoch(struct source *source, struct epoch *epoch)
{
	struct windows *windows = container_of(source, struct windows, source);
	const struct recording *run = windows->tracer->recording;
	struct thinning *thinning = NEW(struct thinning, windows->plan, run, &windows->thinned);

	vector_each(each, &windows->sets) {
		struct watched_set *watched = *each;

		add_results(epoch->results, *vector_push(&thinning->sets, *watched->epochs.items));
		memmove(watched->epochs.items, watched->epochs.items + 1,
			--watched->epochs.count * sizeof(struct judged_set *));
	}
	if (windows->retainer && retainer_strain(windows->retainer)->passed_unjudged)
		windows->needs_thinning = true;
	if (!windows->thinned.events)
		windows->thinned.events = xcalloc(run->streams.count, sizeof(s64));
	if (windows->sets.count &&
	    (is_divided(windows) || (windows->retainer && windows->needs_thinning)))
		epoch->thinning = thinning;
	else
		thinning_free(thinning);
}

void windows_count_thinning(struct windows *windows)
{
	const struct thinning_tally *thinned = &windows->thinned;

	if (!thinned->parts)
		return;
	for (size_t i = 0; i < windows->tracer->recording->streams.count; i++)
		windows->tracer->outcome.streams[i].delivered += thinned->events[i];
	for (size_t i = 0; i < windows->sets.count; i++) {
		struct watched_set *watched = windows->sets.items[i];

		for (enum window_group group = 0; group < GROUP_COUNT; group++)
			watched->kept[group] += thinned->sets[i].kept[group];
		watched->line.duration = thinned->sets[i].threshold;
	}
}
