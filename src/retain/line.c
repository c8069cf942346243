#include "retain/line.h"

#include "base/clock.h"

#include <math.h>

#define OCTAVE (1 << HISTOGRAM_STEP_BITS) /* buckets */
#define VALLEY_DEPTH 3			  /* how many times fuller the octaves beside it are */
#define SLOW_FACTOR 3			  /* a slow group's median over the median below it */
#define SMEAR_FACTOR 8			  /* the same, where there are no groups */

/* A busy machine delays any request by up to a few time slices. People notice what is longer. */
#define NOISE_MAX (20 * MILLISECOND)
/* Without a valley to set it apart, a delay has to be this long to count. */
#define TAIL_MIN MILLISECOND

#define SHARE_STRAY (1.0 / 30000)
#define SHARE_PAIR_STRAY 0.005
#define SHARE_RARE 0.05
#define SHARE_MAX 0.4
#define SHARE_MAX_NOTICEABLE (2.0 / 3)

/* Running totals: entry B covers the buckets below B. */
struct totals {
	u64 count[HISTOGRAM_BUCKETS + 1];
	double time[HISTOGRAM_BUCKETS + 1];
	size_t end; /* the buckets from here on are empty */
};

/* The durations in the buckets from `low` up to, but not including, `high`. */
struct group {
	size_t low, high;
	bool follows_valley;
};

static void totals_init(struct totals *totals, const struct histogram_counts *durations)
{
	totals->count[0] = totals->end = 0;
	totals->time[0] = 0;
	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		u64 count = durations->buckets[bucket];

		totals->count[bucket + 1] = totals->count[bucket] + count;
		totals->time[bucket + 1] =
			totals->time[bucket] + (double)count * (double)histogram_bucket_low(bucket);
		if (count)
			totals->end = bucket + 1;
	}
}

static u64 count_of(const struct totals *totals, struct group group)
{
	return totals->count[MIN(group.high, totals->end)] -
	       totals->count[MIN(group.low, totals->end)];
}

static double share_of(const struct totals *totals, struct group group)
{
	return (double)count_of(totals, group) / (double)totals->count[totals->end];
}

static double time_of(const struct totals *totals, struct group group)
{
	return totals->time[group.high] - totals->time[group.low];
}

static double quantile_of(const struct totals *totals, struct group group, double fraction)
{
	double rank = (double)totals->count[group.low] + (double)count_of(totals, group) * fraction;
	size_t bucket = group.low;

	while (bucket + 1 < group.high && (double)totals->count[bucket + 1] < rank)
		bucket++;
	return (double)MAX(histogram_bucket_low(bucket), 1);
}

static double median_of(const struct totals *totals, struct group group)
{
	return quantile_of(totals, group, 0.5);
}

static bool is_noticeable(const struct totals *totals, struct group group)
{
	return median_of(totals, group) >= NOISE_MAX;
}

/* The first bucket that is wholly above DURATION. */
static size_t bucket_above(double duration)
{
	return histogram_bucket((u64)MIN(duration, 0x1p62)) + 1;
}

/*
 * The middle of the first valley below bucket HIGH, or 0. An octave slides down from there: over
 * a peak, through its emptiest stretch, and up the other side.
 */
static size_t valley_below(const struct totals *totals, size_t high)
{
	u64 peak = 0, least = 0;
	size_t top = 0, bottom = 0;

	for (size_t low = high; low--;) {
		u64 count = count_of(totals, (struct group){low, MIN(low + OCTAVE, high)});
		u64 rim = least ? VALLEY_DEPTH * least + 3 : 1;

		if (peak >= rim && count >= rim)
			return (top + bottom + OCTAVE) / 2;
		if (count > peak) {
			peak = least = count;
			top = bottom = low;
		} else if (count < least) {
			least = count;
			top = bottom = low;
		} else if (count == least && bottom == low + 1) {
			bottom = low;
		}
	}
	return 0;
}

/* Where a tail leaves USUAL. The faster half gives the spread, since a tail cannot widen that. */
static double fence_of(const struct totals *totals, struct group usual)
{
	double median = median_of(totals, usual);
	double spread = pow(median / quantile_of(totals, usual, 0.1), 4);
	double fence = MIN(median * spread, 10 * quantile_of(totals, usual, 0.9));

	return MAX(MAX(fence, SLOW_FACTOR * median), median + TAIL_MIN);
}

/* Whether GROUP and all above it could be the slow ones. It may begin higher up to be that. */
static bool stands_apart(const struct totals *totals, struct group *group)
{
	double usual = median_of(totals, (struct group){0, group->low});

	group->low = MAX(MAX(group->low, bucket_above(2 * usual)), histogram_bucket(LINE_FLOOR));
	if (group->low >= group->high || !count_of(totals, *group))
		return false;
	return median_of(totals, *group) >= SLOW_FACTOR * usual &&
	       share_of(totals, (struct group){group->low, totals->end}) <=
		       (is_noticeable(totals, *group) ? SHARE_MAX_NOTICEABLE : SHARE_MAX);
}

/* Finds the slowest group below bucket HIGH, and returns whether it stands apart. */
static bool find_group(const struct totals *totals, size_t high, struct group *group)
{
	struct group whole = {valley_below(totals, high), high, .follows_valley = true};

	*group = whole;
	if (whole.low && stands_apart(totals, group))
		return true;
	*group = (struct group){bucket_above(fence_of(totals, whole)), high};
	return stands_apart(totals, group);
}

static bool are_strays(const struct totals *totals, struct group group)
{
	u64 count = count_of(totals, group);

	return count == 1 ||
	       share_of(totals, group) < (count == 2 ? SHARE_PAIR_STRAY : SHARE_STRAY);
}

/* The scheduler's delays are short, and are of any length up to that. */
static bool is_noise(const struct totals *totals, struct group group)
{
	return !is_noticeable(totals, group) &&
	       (!group.follows_valley ||
		quantile_of(totals, group, 0.9) > 3 * quantile_of(totals, group, 0.1));
}

/* Whether NEXT, which lies just below the SLOW ones, is slow too. */
static bool joins(const struct totals *totals, struct group next, struct group slow)
{
	bool outweighs = time_of(totals, next) > 2 * time_of(totals, slow);
	bool is_rare = share_of(totals, next) < SHARE_RARE;

	if (are_strays(totals, slow))
		return !is_noticeable(totals, slow) || !is_noise(totals, next);
	if (!is_noticeable(totals, next))
		return !is_noticeable(totals, slow) && is_rare && outweighs;
	if (median_of(totals, slow) < SLOW_FACTOR * median_of(totals, next))
		return true;
	return next.follows_valley ? is_rare : outweighs;
}

/*
 * Durations can be smeared over decades, as under a CPU quota, with no valley and no narrow peak.
 * That is not even latency. Returns where the tail then begins, or else the end of all.
 */
static size_t smeared_tail(const struct totals *totals)
{
	struct group all = {0, totals->end};
	double foot = MAX(SMEAR_FACTOR * median_of(totals, all), NOISE_MAX);

	return quantile_of(totals, all, 0.99) >= 2 * foot ? bucket_above(foot) : totals->end;
}

/* What lies below strays may be noise for the most part, and still reach beyond that. */
static size_t foot_of_strays(const struct totals *totals, struct group strays)
{
	struct group next;

	if (!find_group(totals, strays.low, &next))
		return strays.low;
	next.low = MAX(next.low, bucket_above(NOISE_MAX));
	return next.low < next.high && count_of(totals, next) ? next.low : strays.low;
}

struct line line_draw(const struct histogram_counts *durations)
{
	struct totals totals;
	struct group slow, next;

	totals_init(&totals, durations);
	if (!totals.end)
		return (struct line){histogram_bucket_low(bucket_above(NOISE_MAX)), true};

	size_t tail = smeared_tail(&totals);
	bool has_group = find_group(&totals, totals.end, &slow);

	if (!has_group && tail < totals.end)
		return (struct line){histogram_bucket_low(tail)};
	if (!has_group) {
		size_t beyond = MIN(MAX(slow.low, totals.end), HISTOGRAM_BUCKETS - 1);

		return (struct line){histogram_bucket_low(beyond), true};
	}
	while (find_group(&totals, slow.low, &next) && joins(&totals, next, slow))
		slow.low = next.low;
	if (are_strays(&totals, slow))
		slow.low = foot_of_strays(&totals, slow);
	if (share_of(&totals, slow) < 0.01)
		slow.low = MIN(slow.low, tail);
	return (struct line){histogram_bucket_low(slow.low)};
}
