#include "event/histogram.h"

#define STEPS (1U << HISTOGRAM_STEP_BITS)

size_t histogram_bucket(u64 value)
{
	unsigned shift = 63 - __builtin_clzll(value | STEPS) - HISTOGRAM_STEP_BITS;

	return (size_t)shift * STEPS + (value >> shift);
}

static unsigned shift_of(size_t bucket)
{
	return bucket < STEPS ? 0 : bucket / STEPS - 1;
}

u64 histogram_bucket_low(size_t bucket)
{
	return (u64)(bucket - (size_t)shift_of(bucket) * STEPS) << shift_of(bucket);
}

u64 histogram_bucket_high(size_t bucket)
{
	return histogram_bucket_low(bucket) + ((1ULL << shift_of(bucket)) - 1);
}

void histogram_add(struct histogram_counts *counts, u64 value)
{
	counts->buckets[histogram_bucket(value)]++;
	counts->sum += value;
	counts->max = MAX(counts->max, value);
}

void histogram_merge(struct histogram_counts *into, const struct histogram_counts *from)
{
	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		into->buckets[bucket] += from->buckets[bucket];
	into->sum += from->sum;
	into->max = MAX(into->max, from->max);
}

void histogram_subtract(struct histogram_counts *from, const struct histogram_counts *part)
{
	u64 highest = 0;

	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		from->buckets[bucket] -= part->buckets[bucket];
		if (from->buckets[bucket])
			highest = histogram_bucket_high(bucket);
	}
	from->sum -= part->sum;
	from->max = MIN(from->max, highest);
}

u64 histogram_count_from(const struct histogram_counts *counts, u64 least)
{
	u64 count = 0;

	for (size_t bucket = least ? histogram_bucket(least - 1) + 1 : 0;
	     bucket < HISTOGRAM_BUCKETS; bucket++)
		count += counts->buckets[bucket];
	return count;
}

u64 histogram_count(const struct histogram_counts *counts)
{
	return histogram_count_from(counts, 0);
}

u64 histogram_percentile(const struct histogram_counts *counts, double percent)
{
	double rank = (double)histogram_count(counts) * percent / 100;

	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		double count = (double)counts->buckets[bucket];

		if (count > 0 && rank <= count) {
			u64 low = histogram_bucket_low(bucket);
			u64 high = MAX(low, MIN(histogram_bucket_high(bucket), counts->max));

			return low + MIN((u64)((double)(high - low) * rank / count), high - low);
		}
		rank -= count;
	}
	return counts->max;
}
