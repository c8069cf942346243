#include "analysis/timeline.h"

/* How many windows that end sooner, and begin later, may hide one that is open. */
#define OPEN_WINDOWS 256

const char *const state_names[STATE_COUNT] = {"on-cpu", "runnable", "blocked"};

void timeline_deinit(struct timeline *timeline)
{
	vector_each(track, &timeline->tracks) {
		vector_deinit(&(*track)->ticks);
		vector_deinit(&(*track)->waits);
		vector_deinit(&(*track)->shared);
		vector_deinit(&(*track)->marks);
		vector_deinit(&(*track)->windows);
		free(*track);
	}
	vector_deinit(&timeline->tracks);
	table_deinit(&timeline->by_tid);
	buffer_deinit(&timeline->raw);
}

struct track *timeline_track(struct timeline *timeline, u32 tid)
{
	struct track *track = table_get(&timeline->by_tid, tid);

	if (!track) {
		track = *vector_push(&timeline->tracks, NEW(struct track));
		table_put(&timeline->by_tid, tid, track);
	}
	return track;
}

const struct track *timeline_find(const struct timeline *timeline, u32 tid)
{
	return table_get(&timeline->by_tid, tid);
}

const struct kept_window *timeline_find_window(const struct timeline *timeline, u64 id)
{
	vector_each(track, &timeline->tracks)
		vector_each(window, &(*track)->windows)
			if (window->id == id)
				return window;
	return NULL;
}

void track_add_wait(struct track *track, struct wait wait)
{
	struct wait *last = track->waits.count ? vector_last(&track->waits) : NULL;

	/* A sleep that the end of a window cut in two has its waker only at the second end. */
	if (last && last->range.end == wait.range.start && last->state == wait.state &&
	    !last->holder.is_known) {
		last->range.end = wait.range.end;
		last->holder = wait.holder;
		return;
	}
	vector_push(&track->waits, wait);
}

void timeline_add_mark(struct timeline *timeline, struct track *track, const struct event *event)
{
	struct bytes raw = event->sample.raw;

	vector_push(&track->marks, {event->time, event->stream, timeline->raw.size, raw.size});
	buffer_add(&timeline->raw, raw.data, raw.size);
}

struct bytes mark_raw(const struct timeline *timeline, const struct mark *mark)
{
	const char *data = mark->raw_size ? timeline->raw.data + mark->raw_offset : "";

	return (struct bytes){(const u8 *)data, mark->raw_size};
}

static int by_time(const void *left, const void *right)
{
	return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

void timeline_finish(struct timeline *timeline)
{
	vector_each(each, &timeline->tracks) {
		struct track *track = *each;
		u64 previous_end = 0;

		vector_sort(&track->ticks, by_time);
		vector_sort(&track->waits, by_time);
		vector_sort(&track->shared, by_time);
		vector_sort(&track->marks, by_time);
		vector_sort(&track->windows, by_time);

		/* Even in a damaged file, no moment is counted twice. */
		vector_each(wait, &track->waits) {
			wait->range.start = MAX(wait->range.start, previous_end);
			previous_end = wait->range.end;
		}
	}
}

size_t first_after(const void *items, size_t count, size_t item_size, u64 time)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (by_time((const char *)items + middle * item_size, &time) > 0)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

u64 track_shared_time(const struct track *track, struct index_range range)
{
	u64 time = 0;

	track_each(shared, &track->shared, range.start, shared->start < range.end)
		time += range_length(range_overlap(*shared, range));
	return MIN(time, range_length(range));
}

const struct kept_window *track_window_at(const struct track *track, u64 time)
{
	size_t tried = 0;

	track_each(window, &track->windows, time - 1, tried++ < OPEN_WINDOWS) {
		if (window->range.start < time)
			return window;
	}
	return NULL;
}
