#include "retain/judge.h"

#include "abi/window.h"

#include <math.h>

#define BATCH_MIN 200 /* windows */
#define BATCH_DIVISOR 16
#define AUTOMATIC_SAMPLE 5000 /* slow windows */
#define USUAL_QUOTA 250	      /* for a band below the line, in case the line comes down */
#define EPOCH_SAMPLE 1000     /* slow windows, halved for each EPOCH_EVENTS that are written */
#define EPOCH_SAMPLE_MIN 50
#define EPOCH_EVENTS 100000
#define FADING 8 /* each epoch, the earlier ones lose one part in this many of their weight */
#define LAST_TICKET (WINDOW_TICKETS - 1)

static bool is_full(const struct leaders *leaders)
{
	return leaders->heap.count >= leaders->size;
}

/* The number to beat; 0 while there is room. */
static u64 bar_of(const struct leaders *leaders)
{
	return is_full(leaders) && leaders->size ? leaders->heap.items[0] : 0;
}

static bool offer(struct leaders *leaders, u64 number)
{
	size_t at = 0;

	if (!is_full(leaders)) {
		at = vector_push(&leaders->heap, number) - leaders->heap.items;
		for (; at && leaders->heap.items[(at - 1) / 2] > number; at = (at - 1) / 2)
			leaders->heap.items[at] = leaders->heap.items[(at - 1) / 2];
	} else if (leaders->size && number > bar_of(leaders)) {
		u64 *heap = leaders->heap.items;

		for (size_t child; (child = 2 * at + 1) < leaders->size; at = child) {
			child += child + 1 < leaders->size && heap[child + 1] < heap[child];
			if (heap[child] >= number)
				break;
			heap[at] = heap[child];
		}
	} else {
		return false;
	}
	leaders->heap.items[at] = number;
	return true;
}

void judge_init(struct judge *judge, const struct slowness *slowness, u64 baseline)
{
	*judge = (struct judge){*slowness, .durations.size = slowness->count,
				.tickets.size = baseline};
	if (slowness->is_automatic && !slowness->sample)
		judge->slowness.sample = AUTOMATIC_SAMPLE;
	if (slowness->count)
		judge->slowness.sample = 0;
	memset(judge->last_tickets, 0xff, sizeof(judge->last_tickets));
	judge_observe(judge, &(struct histogram_counts){});
}

void judge_deinit(struct judge *judge)
{
	vector_deinit(&judge->durations.heap);
	vector_deinit(&judge->tickets.heap);
}

void judge_divide(struct judge *judge)
{
	struct slowness *slowness = &judge->slowness;

	if (!slowness->count &&
	    (slowness->duration || slowness->percentile || slowness->is_automatic))
		slowness->sample = judge->full_sample = EPOCH_SAMPLE;
}

void judge_succeed(struct judge *judge, const struct judge *before,
		   const struct histogram_counts *durations)
{
	judge->earlier = before->earlier;
	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		judge->earlier.buckets[bucket] -=
			(judge->earlier.buckets[bucket] + FADING - 1) / FADING;
	histogram_merge(&judge->earlier, durations);
}

void judge_economize(struct judge *judge, u64 events)
{
	if (judge->full_sample)
		judge->slowness.sample =
			MAX(judge->full_sample >> MIN(events / EPOCH_EVENTS, 63), EPOCH_SAMPLE_MIN);
}

/* When most of an epoch is slow, nothing in it stands apart, but it does from the epochs before. */
static struct line draw_line(const struct judge *judge, const struct histogram_counts *durations)
{
	struct line own = line_draw(durations);

	if (!judge->earlier.max)
		return own;

	struct histogram_counts all = judge->earlier;

	histogram_merge(&all, durations);

	struct line wide = line_draw(&all);
	bool is_storm = !wide.is_even && wide.duration < own.duration &&
			histogram_percentile(durations, 60) >= wide.duration;

	return is_storm ? wide : own;
}

/* How many of the windows in DURATIONS lie above the percentile. */
static double tail_of(const struct judge *judge, const struct histogram_counts *durations)
{
	return (double)histogram_count(durations) * (100 - judge->slowness.percentile) / 100;
}

/* Two standard deviations, and a few windows more, allow for what the rest of the run will show. */
static u64 estimate_from(const struct judge *judge, const struct histogram_counts *durations)
{
	double count = (double)histogram_count(durations), tail = tail_of(judge, durations);

	tail += 2 * sqrt(tail) + 5;
	return tail < count ? histogram_percentile(durations, 100 * (1 - tail / count)) : 0;
}

/* A small batch lets in more than its share, so batches grow with the run. */
static void observe_batch(struct judge *judge, const struct histogram_counts *durations)
{
	struct histogram_counts batch = *durations;

	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		batch.buckets[bucket] -= judge->batched.buckets[bucket];
	if (histogram_count(&batch) < MAX(BATCH_MIN, histogram_count(durations) / BATCH_DIVISOR))
		return;
	judge->batch_estimates[1] = judge->batch_estimates[0];
	judge->batch_estimates[0] = estimate_from(judge, &batch);
	judge->batched = *durations;
}

/*
 * The whole run alone would hold p99 at a slow spell's level for a hundred times the spell's
 * length. With two batches, a spell that lies within one does not raise the bar at all.
 */
static void observe_percentile(struct judge *judge, const struct histogram_counts *durations)
{
	judge->estimate = estimate_from(judge, durations);
	if (judge->lacks_verdict)
		return;
	observe_batch(judge, durations);

	u64 recent = MIN(judge->batch_estimates[0], judge->batch_estimates[1]);

	judge->estimate = MIN(judge->estimate, recent);
}

/* No window below this can turn out to be slow. */
static u64 floor_of(const struct judge *judge)
{
	u64 fixed = judge->slowness.is_automatic ? LINE_FLOOR : judge->slowness.duration;

	return MAX(MAX(fixed, judge->estimate), bar_of(&judge->durations));
}

u64 judge_threshold(const struct judge *judge)
{
	return MAX(floor_of(judge), judge->line.duration);
}

/* A verdict can use only the tickets that a band has always admitted, so those never come back. */
static void ration_bands(struct judge *judge, const struct histogram_counts *durations)
{
	u64 counts[WINDOW_BANDS] = {}, line_band = window_band(judge_threshold(judge));

	for (size_t bucket = histogram_bucket(floor_of(judge)); bucket < HISTOGRAM_BUCKETS;
	     bucket++)
		counts[bucket >> WINDOW_BAND_BITS] += durations->buckets[bucket];
	for (size_t band = 0; band < WINDOW_BANDS; band++) {
		bool is_usual = band + 1 < line_band;
		u64 quota = is_usual ? MIN(USUAL_QUOTA, judge->slowness.sample)
				     : judge->slowness.sample;
		u32 last = LAST_TICKET;

		if (counts[band] > quota && (is_usual || !judge->lacks_verdict))
			last = (u32)((double)LAST_TICKET * (double)quota / (double)counts[band]);
		if (last < judge->last_tickets[band] || judge->lacks_verdict)
			judge->last_tickets[band] = last;
	}
}

void judge_observe(struct judge *judge, const struct histogram_counts *durations)
{
	if (judge->slowness.percentile)
		observe_percentile(judge, durations);
	if (judge->slowness.is_automatic)
		judge->line = draw_line(judge, durations);
	if (judge->slowness.sample)
		ration_bands(judge, durations);
}

static u64 ticket_limit_of(const struct judge *judge)
{
	if (!judge->tickets.size)
		return 0;
	return is_full(&judge->tickets) ? ~bar_of(&judge->tickets) : WINDOW_TICKETS;
}

void judge_steer(const struct judge *judge, struct window_control *control)
{
	__atomic_store_n(&control->threshold, floor_of(judge), __ATOMIC_RELAXED);
	__atomic_store_n(&control->ticket_limit, ticket_limit_of(judge), __ATOMIC_RELAXED);
	for (size_t band = 0; band < WINDOW_BANDS; band++)
		if (control->last_tickets[band] != judge->last_tickets[band])
			__atomic_store_n(&control->last_tickets[band], judge->last_tickets[band],
					 __ATOMIC_RELAXED);
}

static bool is_within_quota(const struct judge *judge, u64 start, u64 duration)
{
	return duration >= floor_of(judge) &&
	       WINDOW_TICKET(start) <= judge->last_tickets[window_band(duration)];
}

bool judge_favors(const struct judge *judge, u64 start, u64 age)
{
	return age >= judge_threshold(judge) && is_within_quota(judge, start, age);
}

/* A window that was replaced may have been over long before, so it cannot be among the slowest. */
static bool can_be_slow(const struct judge *judge, enum window_ending ending)
{
	return !judge->slowness.count || ending != ENDED_REPLACED;
}

static bool compete(struct judge *judge, struct leaders *leaders, u64 number)
{
	bool evicts = is_full(leaders), wins = offer(leaders, number);

	judge->overshot |= evicts && wins;
	return wins;
}

enum window_group judge_accept(struct judge *judge, const struct window *window)
{
	const struct slowness *slowness = &judge->slowness;
	bool is_above = window->duration >= judge->line.duration;
	bool may_be_slow =
		(is_above || !judge->lacks_verdict) &&
		is_within_quota(judge, window->start, window->duration) &&
		can_be_slow(judge, window->ending) &&
		(!slowness->count || compete(judge, &judge->durations, window->duration));

	judge->overshot |= may_be_slow && (slowness->percentile > 0 || slowness->is_automatic);
	if (may_be_slow && is_above) {
		judge->overshot |= slowness->sample && ++judge->accepted > slowness->sample;
		return GROUP_SLOW;
	}
	if (window->ending == ENDED_COMPLETE &&
	    compete(judge, &judge->tickets, ~WINDOW_TICKET(window->start)))
		return GROUP_BASELINE;
	if (!may_be_slow)
		return GROUP_COUNT;
	/* Should a kill prevent the verdict, the file has it as what it seems to be. */
	return judge->tickets.size && window->ending == ENDED_COMPLETE ? GROUP_BASELINE
								       : GROUP_SLOW;
}

/* The candidates give the percentile exactly, unless the estimate stood too high to let them in. */
static u64 final_percentile(const struct judge *judge, const struct histogram_counts *durations,
			    const struct candidate *candidates, size_t count, u16 set)
{
	struct leaders tail = {.size = (u64)ceil(tail_of(judge, durations) - 1e-6)};
	u64 estimate = histogram_percentile(durations, judge->slowness.percentile);

	for (size_t i = 0; i < count; i++)
		if (candidates[i].set == set && candidates[i].ending == ENDED_COMPLETE)
			offer(&tail, candidates[i].duration);

	u64 exact = bar_of(&tail);

	vector_deinit(&tail.heap);
	return MAX(exact, histogram_bucket_low(histogram_bucket(estimate)));
}

/* How many of the leaders are no better than the bar. Only so many ties can win. */
static u64 places_at_bar(const struct leaders *leaders)
{
	u64 places = 0;

	vector_each(number, &leaders->heap)
		places += *number == bar_of(leaders);
	return is_full(leaders) ? places : ~0ULL;
}

static bool is_leader(const struct leaders *leaders, u64 number, u64 *places)
{
	if (number != bar_of(leaders) || !*places)
		return number > bar_of(leaders);
	--*places;
	return true;
}

/* Leaves of the slow candidates a fair sample, and the very slowest. */
static void sample_slow(const struct judge *judge, u64 threshold, struct candidate *candidates,
			size_t count, u16 set)
{
	struct leaders tickets = {.size = judge->slowness.sample};
	struct leaders slowest = {.size = SLOWEST_KEPT};
	u64 last_ticket = LAST_TICKET;

	for (size_t band = window_band(threshold); band < WINDOW_BANDS; band++)
		last_ticket = MIN(last_ticket, judge->last_tickets[band]);
	for (struct candidate *each = candidates; each < candidates + count; each++) {
		if (each->set == set && each->group == GROUP_SLOW) {
			offer(&tickets, ~WINDOW_TICKET(each->start));
			offer(&slowest, each->duration);
		}
	}
	last_ticket = MIN(last_ticket, ~bar_of(&tickets));

	u64 places = places_at_bar(&slowest);

	for (struct candidate *each = candidates; each < candidates + count; each++)
		if (each->set == set && each->group == GROUP_SLOW &&
		    !is_leader(&slowest, each->duration, &places) &&
		    WINDOW_TICKET(each->start) > last_ticket)
			each->group = GROUP_COUNT;
	vector_deinit(&tickets.heap);
	vector_deinit(&slowest.heap);
}

u64 judge_verdict(const struct judge *judge, const struct histogram_counts *durations,
		  struct candidate *candidates, size_t count, u16 set)
{
	u64 threshold = MAX(judge->slowness.duration, bar_of(&judge->durations));
	u64 places = judge->slowness.count ? places_at_bar(&judge->durations) : ~0ULL;
	struct leaders tickets = {.size = judge->tickets.size};

	if (judge->slowness.is_automatic)
		threshold = MAX(threshold, draw_line(judge, durations).duration);
	if (judge->slowness.percentile) {
		u64 percentile = final_percentile(judge, durations, candidates, count, set);

		threshold = MAX(threshold, percentile);
	}
	for (struct candidate *each = candidates; each < candidates + count; each++) {
		if (each->set != set)
			continue;
		each->group = GROUP_COUNT;
		if (each->duration >= threshold && can_be_slow(judge, each->ending) &&
		    is_leader(&judge->durations, each->duration, &places))
			each->group = GROUP_SLOW;
		else if (each->ending == ENDED_COMPLETE &&
			 offer(&tickets, ~WINDOW_TICKET(each->start)))
			each->group = GROUP_BASELINE;
	}
	places = places_at_bar(&tickets);
	for (struct candidate *each = candidates; each < candidates + count; each++)
		if (each->set == set && each->group == GROUP_BASELINE &&
		    !is_leader(&tickets, ~WINDOW_TICKET(each->start), &places))
			each->group = GROUP_COUNT;
	vector_deinit(&tickets.heap);
	if (judge->slowness.sample)
		sample_slow(judge, threshold, candidates, count, set);
	return threshold;
}
