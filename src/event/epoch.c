#include "event/epoch.h"

#include "base/text.h"
#include "event/window.h"

struct recording *results_between(const struct recording *earlier, const struct recording *later)
{
	struct recording *results = recording_new();

	vector_each(each, &later->histograms) {
		struct histogram *histogram = recording_histogram(results, (*each)->name);

		histogram->is_duration = (*each)->is_duration;
		histogram->counts = (*each)->counts;
	}
	vector_each(total, &later->totals)
		recording_set_total(results, total->name,
				    total->value -
					    (earlier ? recording_total(earlier, total->name) : 0));
	if (earlier)
		vector_each(each, &earlier->histograms)
			histogram_subtract(&recording_histogram(results, (*each)->name)->counts,
					   &(*each)->counts);
	return results;
}

static u64 combine(const char *name, u64 one, u64 other)
{
	if (text_is(name, EPOCH_START) || text_is(name, EPOCH_NUMBER) ||
	    text_after(name, WINDOW_THRESHOLD " ") || text_after(name, WINDOW_EVEN " "))
		return MIN(one, other);
	if (text_is(name, EPOCH_END) || text_after(name, WINDOW_AUTOMATIC " "))
		return MAX(one, other);
	return one + other;
}

void results_add(struct recording *into, const struct recording *more)
{
	vector_each(each, &more->histograms) {
		struct histogram *histogram = recording_histogram(into, (*each)->name);

		histogram->is_duration = (*each)->is_duration;
		histogram_merge(&histogram->counts, &(*each)->counts);
	}
	vector_each(total, &more->totals) {
		const struct total *known = recording_find_total(into, total->name);

		recording_set_total(into, total->name,
				    known ? combine(total->name, known->value, total->value)
					  : total->value);
	}
}
