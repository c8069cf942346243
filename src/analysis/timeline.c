#include "analysis/timeline.h"

#include "base/clock.h"
#include "base/text.h"

/* How many windows that end sooner, and begin later, may hide one that is open. */
#define OPEN_WINDOWS 256
/* The longest that a thread runs between a wait and its note. */
#define MOMENT MILLISECOND

const char *const state_names[STATE_COUNT] = {"on-cpu", "runnable", "blocked"};

bool holder_is_interrupt(const struct holder *holder, const char *name)
{
	return holder->is_known && holder->kind == CAUSE_INTERRUPT &&
	       text_is(holder->interrupt, name);
}

void timeline_deinit(struct timeline *timeline)
{
	vector_each(track, &timeline->tracks) {
		vector_deinit(&(*track)->ticks);
		vector_deinit(&(*track)->waits);
		vector_deinit(&(*track)->shared);
		vector_deinit(&(*track)->marks);
		vector_deinit(&(*track)->windows);
		vector_deinit(&(*track)->sockets);
		vector_deinit(&(*track)->notes);
		vector_deinit(&(*track)->reads);
		vector_deinit(&(*track)->ends);
		vector_deinit(&(*track)->hand_offs);
		vector_deinit(&(*track)->children);
		free(*track);
	}
	vector_deinit(&timeline->tracks);
	table_deinit(&timeline->by_tid);
	table_deinit(&timeline->sockets);
	interner_deinit(&timeline->notes);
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
	    last->stack == wait.stack && !last->holder.is_known) {
		last->range.end = wait.range.end;
		last->holder = wait.holder;
		return;
	}
	vector_push(&track->waits, wait);
}

/* A note at TIME follows a wait for a CPU, and maybe a sleep before that. */
static void attach_note(struct track *track, const struct kept_note *note, u64 time)
{
	for (size_t i = track->waits.count; i--; time = track->waits.items[i].range.start) {
		struct wait *wait = &track->waits.items[i];
		bool is_first = wait->state == STATE_BLOCKED || !i ||
				wait[-1].range.end != wait->range.start;

		if (wait->range.end + MOMENT < time)
			return;
		if (note->kind == NOTE_SKIPPED && is_first)
			wait->skipped = note->amount;
		else if (note->kind == (wait->state == STATE_BLOCKED ? NOTE_FILE : NOTE_QUOTA))
			wait->note = note;
		if (is_first)
			return;
	}
}

void timeline_add_note(struct timeline *timeline, struct track *track, struct kept_note note)
{
	u64 time = note.time;

	if (note.kind == NOTE_MEMORY || note.kind == NOTE_STEAL) {
		vector_push(&track->notes, note);
		return;
	}
	note.time = 0;
	attach_note(track,
		    note.kind == NOTE_SKIPPED
			    ? &note
			    : (const void *)interned(&timeline->notes,
						     intern(&timeline->notes, &note, sizeof(note)))
				      .data,
		    time);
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

static void sum_up(struct track *track)
{
	u64 periods = 0, waited[STATE_COUNT] = {}, previous_end = 0;

	vector_each(tick, &track->ticks) {
		tick->before = periods;
		periods += tick->period;
	}
	vector_each(wait, &track->waits) {
		/* Even in a damaged file, no moment is counted twice. */
		wait->range.start = MAX(wait->range.start, previous_end);
		wait->skipped = MIN(wait->skipped, wait->range.start - previous_end);
		previous_end = wait->range.end;
		memcpy(wait->before, waited, sizeof(waited));
		waited[wait->state] += range_length(wait->range) + wait->skipped;
	}
}

static void join_shared(struct track *track)
{
	size_t count = 0;

	vector_each(shared, &track->shared) {
		if (count && shared->start <= track->shared.items[count - 1].end)
			track->shared.items[count - 1].end = shared->end;
		else
			track->shared.items[count++] = *shared;
	}
	track->shared.count = count;
}

static void index_windows(struct timeline *timeline, struct track *track)
{
	vector_each(window, &track->windows) {
		struct track *ender = table_get(&timeline->by_tid, window->end_tid);

		if (window->binding == BOUND_TO_CONNECTION)
			vector_push(&track->reads, {window->range.start + window->queued, window});
		if (ender && window->end_tid && window->keying == KEYED_BY_VALUE)
			vector_push(&ender->ends, {window->range.end, window});
	}
}

void timeline_finish(struct timeline *timeline)
{
	vector_each(each, &timeline->tracks) {
		struct track *track = *each;

		vector_sort(&track->ticks, by_time);
		vector_sort(&track->waits, by_time);
		vector_sort(&track->shared, by_time);
		vector_sort(&track->marks, by_time);
		vector_sort(&track->windows, by_time);
		vector_sort(&track->sockets, by_time);
		vector_sort(&track->notes, by_time);
		vector_sort(&track->children, by_time);
		sum_up(track);
		join_shared(track);
		index_windows(timeline, track);
		vector_each(socket, &track->sockets)
			table_put(&timeline->sockets, socket->read, socket);
	}
	vector_each(track, &timeline->tracks) {
		vector_sort(&(*track)->reads, by_time);
		vector_sort(&(*track)->ends, by_time);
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

#define first_in(vector, time) \
	first_after((vector)->items, (vector)->count, sizeof(*(vector)->items), time)

const struct wait *track_wait_at(const struct track *track, u64 time)
{
	track_each(wait, &track->waits, time, wait->range.start <= time)
		return wait;
	return NULL;
}

static u64 waited_until(const struct track *track, enum thread_state state, u64 time)
{
	size_t place = first_in(&track->waits, time);

	if (!track->waits.count)
		return 0;

	const struct wait *wait = &track->waits.items[MIN(place, track->waits.count - 1)];

	if (wait->state != state || time <= wait->range.start)
		return wait->before[state];
	return wait->before[state] + wait->skipped + MIN(time, wait->range.end) - wait->range.start;
}

u64 track_wait_time(const struct track *track, enum thread_state state, struct index_range range)
{
	u64 before = waited_until(track, state, range.start);

	return MIN(MAX(waited_until(track, state, range.end), before) - before,
		   range_length(range));
}

u64 track_tick_periods(const struct track *track, struct index_range range)
{
	size_t first = first_in(&track->ticks, range.start),
	       end = first_in(&track->ticks, range.end);

	if (end <= first)
		return 0;
	return track->ticks.items[end - 1].before + track->ticks.items[end - 1].period -
	       track->ticks.items[first].before;
}

const struct kept_window *track_request_at(const struct track *track, u64 time)
{
	size_t place = first_in(&track->reads, time);
	const struct kept_window *window = place ? track->reads.items[place - 1].window : NULL;

	return window && window->range.end >= time ? window : NULL;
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
