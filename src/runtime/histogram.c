#include "runtime/histogram.h"

struct error *histogram_area_init(struct area *area, const struct runtime *runtime)
{
	return area_init(area, "weir_histogram", sizeof(struct histogram_counts),
			 runtime->cpu_count);
}

void histogram_area_read(const struct area *area, struct histogram_counts *counts)
{
	memset(counts, 0, sizeof(*counts));
	for (u32 cpu = 0; cpu < area->copies; cpu++)
		histogram_merge(counts, area_copy(area, cpu));
}
