#include "base/text.h"
#include "output/export/export.h"

slow_windows slow_windows_of(const struct analysis *analysis, const char *name)
{
	slow_windows slow = {};

	vector_each(track, &analysis->timeline.tracks) {
		vector_each(window, &(*track)->windows) {
			/* A replaced window's time runs on past its unknown end. */
			if (window->group == GROUP_SLOW && window->ending != ENDED_REPLACED &&
			    (!name || text_is(window->name, name)) &&
			    range_length(window->range) >= window_total(analysis->recording,
									window->name,
									WINDOW_THRESHOLD))
				vector_push(&slow, window);
		}
	}
	return slow;
}
