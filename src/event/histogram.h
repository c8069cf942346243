/* The spread of a number, summed in the kernel or in user space. */
#pragma once

#include "abi/histogram.h"
#include "base/types.h"

struct histogram {
	char *name;
	bool is_duration; /* its values are nanoseconds */
	struct histogram_counts counts;
};

size_t histogram_bucket(u64 value);
/* The smallest and the largest value of a bucket. */
u64 histogram_bucket_low(size_t bucket);
u64 histogram_bucket_high(size_t bucket);

void histogram_add(struct histogram_counts *counts, u64 value);
void histogram_merge(struct histogram_counts *into, const struct histogram_counts *from);
/* The maximum of what is left is known only to the nearest bucket. */
void histogram_subtract(struct histogram_counts *from, const struct histogram_counts *part);

u64 histogram_count(const struct histogram_counts *counts);
/* How many are in the buckets that have nothing below LEAST. */
u64 histogram_count_from(const struct histogram_counts *counts, u64 least);
/* The value that PERCENT of all do not exceed, interpolated within its bucket; 0 if empty. */
u64 histogram_percentile(const struct histogram_counts *counts, double percent);
