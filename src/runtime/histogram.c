#include "runtime/histogram.h"

struct error *histogram_area_init(struct area *area, const struct runtime *runtime)
{
	return area_init(area, "weir_histogram", sizeof(struct histogram_counts),
			 runtime->cpu_count);
}

void histogram_area_add(const struct area *area, u64 value)
{
	struct histogram_counts *counts = area_copy(area, 0);

	__atomic_fetch_add(&counts->sum, value, __ATOMIC_RELAXED);
	if (value > __atomic_load_n(&counts->max, __ATOMIC_RELAXED))
		__atomic_store_n(&counts->max, value, __ATOMIC_RELAXED);
	__atomic_fetch_add(&counts->buckets[histogram_bucket(value)], 1, __ATOMIC_RELAXED);
}

void histogram_area_read(const struct area *area, struct histogram_counts *counts)
{
	memset(counts, 0, sizeof(*counts));
	for (u32 cpu = 0; cpu < area->copies; cpu++)
		histogram_merge(counts, area_copy(area, cpu));
}
