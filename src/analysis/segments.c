#include "analysis/segments.h"

static void add_running(segment_vector *segments, size_t first, struct index_range range, u32 stack)
{
	struct segment *last = segments->count > first ? vector_last(segments) : NULL;

	if (!range_length(range))
		return;
	if (last && last->stack == stack && last->range.end == range.start)
		last->range.end = range.end;
	else
		vector_push(segments, {range, STATE_ON_CPU, stack});
}

/* Shares the time between two waits out among its samples. */
static void add_gap(segment_vector *segments, const struct analysis *analysis,
		    const struct track *track, struct index_range gap, bool is_running)
{
	size_t first = segments->count;
	u32 stack = EMPTY_STACK;
	u64 start = gap.start;

	ticks_each(tick, track, gap) {
		u64 time = tick_time(analysis, tick) ?: 1;

		/* Ticks jitter, so one that is less than a period late follows on. */
		if (!is_running && (tick->time - start) / 2 > time)
			start = tick->time - time;
		stack = tick->stack;
		add_running(segments, first,
			    (struct index_range){.start = start, .end = tick->time}, stack);
		start = tick->time;
	}
	if (is_running)
		add_running(segments, first, (struct index_range){.start = start, .end = gap.end},
			    stack);
}

void segments_add(segment_vector *segments, const struct analysis *analysis,
		  const struct track *track, struct index_range range, bool all_waits_known)
{
	struct index_range gap = range;

	waits_each(wait, track, range) {
		struct index_range part = range_overlap(wait->range, range);

		gap.end = part.start;
		add_gap(segments, analysis, track, gap, all_waits_known);
		if (range_length(part))
			vector_push(segments, {part, wait->state, wait->stack, wait});
		gap.start = part.end;
	}
	gap.end = range.end;
	add_gap(segments, analysis, track, gap, all_waits_known);
}

static bool run_in_same_function(const struct lexicon *lexicon, const struct segment *a,
				 const struct segment *b)
{
	return a->state == STATE_ON_CPU && b->state == STATE_ON_CPU &&
	       lexicon_site(lexicon, a->stack) == lexicon_site(lexicon, b->stack);
}

static void coarsen(segment_vector *segments, const struct lexicon *lexicon, u64 least)
{
	struct segment *last = NULL;
	u64 alike = 0; /* how much of the last one is what it says */

	vector_each(segment, segments) {
		u64 length = range_length(segment->range);
		bool is_same = last && run_in_same_function(lexicon, last, segment) &&
			       last->range.end == segment->range.start;
		bool is_short =
			last && length < least && segment->range.start - last->range.start < least;

		if (!is_same && !is_short) {
			last = last ? last + 1 : segments->items;
			*last = *segment;
			alike = length;
			continue;
		}

		struct index_range both = {.start = last->range.start, .end = segment->range.end};

		if (length > alike)
			*last = *segment;
		alike = is_same ? alike + length : MAX(alike, length);
		last->range = both;
		last->is_mixed = alike < range_length(both) / 5 * 4;
	}
	segments->count = last ? last - segments->items + 1 : 0;
}

segment_vector segments_of_window(const struct analysis *analysis, const struct track *track,
				  const struct kept_window *window, size_t parts)
{
	segment_vector segments = {};

	segments_add(&segments, analysis, track, window->range,
		     track == window->track && analysis_has_waits(analysis));
	coarsen(&segments, &analysis->lexicon, range_length(window->range) / parts);
	return segments;
}
