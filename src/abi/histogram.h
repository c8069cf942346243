/*
 * A histogram as BPF programs fill it. Each power of two is cut into 2^HISTOGRAM_STEP_BITS equal
 * buckets, so a bucket is at most 1/16 as wide as its values are large; below 32, buckets are
 * exact. The bucket numbers are part of the file format.
 */
#pragma once

#include <linux/types.h>

#define HISTOGRAM_STEP_BITS 4
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

struct histogram_counts {
	__u64 sum;
	__u64 max;
	__u64 buckets[HISTOGRAM_BUCKETS];
};

/* A search without branches gives the verifier one path, not 64. */
static inline __u64 histogram_bucket_of(__u64 value)
{
	__u64 shift = 0;

	for (int bit = 5; bit >= 0; bit--) {
		__u64 step = -(value >> (HISTOGRAM_STEP_BITS + (1 << bit))) >> 63 << bit;

		value >>= step;
		shift += step;
	}
	return (shift << HISTOGRAM_STEP_BITS) + value;
}
