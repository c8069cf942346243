#include "retain/selection.h"

#include "abi/goroutine.h"
#include "base/table.h"
#include "base/text.h"
#include "event/socket_wait.h"

#define SWEEP_FLOOR 1024
#define POLLS 3 /* so many timeouts in a window are taken for polling */

/* From `since` to `until`, both included. It has none of the time if `until` is 0. */
struct stretch {
	u64 since;
	u64 until;
};

struct keep {
	struct stretch stretch;
	u32 tid; /* NO_TASK for all */
	enum window_group group;
};

/* The latest stretch that has begun, with all those that overlap it. */
struct cover {
	struct stretch of[GROUP_COUNT];
};

/* Thread `tid` went on at the stretch's end thanks to `cause`, or waited for its CPU throughout. */
struct wait {
	struct stretch stretch;
	u32 tid;
	u32 cause; /* NO_TASK for a timer */
	bool is_for_cpu;
};

struct selection {
	const struct keep_rules *rules;
	struct window_streams streams;
	const struct stream *losses;

	/* The items before each `first` have been passed. */
	VECTOR(struct keep) keeps; /* by their beginning, but for the new ones */
	size_t first_keep;
	u64 earliest_new; /* no sooner than this need they be sorted; ~0 if there are none */
	VECTOR(struct wait) waits; /* by their end */
	size_t first_wait;

	struct cover everyone;
	struct table covers; /* by thread */
	size_t sweep_at;
};

struct selection *selection_new(const struct keep_rules *rules)
{
	return NEW(struct selection, .rules = rules, .earliest_new = ~0ULL,
		   .sweep_at = SWEEP_FLOOR);
}

void selection_bind(struct selection *selection, const struct recording *recording)
{
	window_streams_find(&selection->streams, recording);
	selection->losses = recording_find_stream(recording, LOST_STREAM);
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	table_each(entry, &selection->covers)
		free(entry->value);
	table_deinit(&selection->covers);
	vector_deinit(&selection->keeps);
	vector_deinit(&selection->waits);
	free(selection);
}

static void add_keep(struct selection *selection, struct stretch stretch, u32 tid,
		     enum window_group group)
{
	vector_push(&selection->keeps, {stretch, tid, group});
	selection->earliest_new = MIN(selection->earliest_new, stretch.since);
}

static struct stretch widened(struct stretch stretch, const struct margins *margins)
{
	return (struct stretch){stretch.since - MIN(margins->before, stretch.since),
				stretch.until + MIN(margins->after, ~stretch.until)};
}

static size_t first_wait_ending_after(const struct selection *selection, u64 time)
{
	size_t low = selection->first_wait, high = selection->waits.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (selection->waits.items[middle].stretch.until > time)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/*
 * Whoever let a kept thread go on is kept until then. That is from the window's start, as a wait
 * that timed out and was retried has no waker but its last. One pass backwards finds them all.
 * A thread that polls, as for the GIL, may have no waker at all, and then anyone can be the cause.
 */
static void keep_causes(struct selection *selection, struct stretch window, u32 tid, u32 end_tid,
			enum window_group group)
{
	SCOPED(table_deinit) struct table related = {};
	size_t first = first_wait_ending_after(selection, window.since), timeouts = 0;

	table_put(&related, tid, selection);
	table_put(&related, end_tid, selection);
	for (size_t i = first_wait_ending_after(selection, window.until); i-- > first;) {
		struct wait wait = selection->waits.items[i];

		wait.stretch.since =
			wait.is_for_cpu ? MAX(wait.stretch.since, window.since) : window.since;
		if (wait.cause == NO_TASK)
			timeouts += !!table_get(&related, wait.tid);
		else if (wait.is_for_cpu ? wait.tid == tid || wait.tid == end_tid
					 : table_get(&related, wait.tid) &&
						   !table_put(&related, wait.cause, selection))
			add_keep(selection, wait.stretch, wait.cause, group);
	}
	if (timeouts >= POLLS && group == GROUP_SLOW)
		add_keep(selection, window, NO_TASK, group);
}

/* An event loop that has served others meanwhile may have had the work done by those it woke. */
static void keep_workers(struct selection *selection, struct stretch window, u32 tid,
			 enum window_group group)
{
	SCOPED(table_deinit) struct table workers = {};
	size_t end = first_wait_ending_after(selection, window.until);

	for (size_t i = first_wait_ending_after(selection, window.since); i < end; i++) {
		const struct wait *wait = &selection->waits.items[i];

		if (!wait->is_for_cpu && wait->cause == tid &&
		    !table_put(&workers, wait->tid, selection))
			add_keep(selection, window, wait->tid, group);
	}
}

static enum window_scope scope_of(const struct selection *selection, const struct window *window)
{
	bool is_bound = window->keying == KEYED_BY_THREAD || window->binding == BOUND_TO_CONNECTION;

	return selection->rules->scope ?: is_bound ? WINDOW_SCOPE_RELATED : WINDOW_SCOPE_ALL;
}

static struct stretch stretch_of(const struct window *window)
{
	return (struct stretch){window->start, window->start + window->duration};
}

void selection_keep(struct selection *selection, const struct window *window, u32 tid,
		    enum window_group group)
{
	enum window_scope scope = scope_of(selection, window);
	struct stretch stretch = stretch_of(window);

	struct stretch wide =
		group == GROUP_SLOW ? widened(stretch, &selection->rules->window) : stretch;
	u32 end_tid = window->end_tid ?: tid;

	add_keep(selection, wide, scope == WINDOW_SCOPE_ALL ? NO_TASK : tid, group);
	if (scope != WINDOW_SCOPE_RELATED)
		return;
	if (end_tid != tid)
		add_keep(selection, wide, end_tid, group);
	keep_causes(selection, stretch, tid, end_tid, group);
	if (window->request.overtaken)
		keep_workers(selection, stretch, tid, group);
}

void selection_promise(struct selection *selection, const struct window *window, u32 tid)
{
	add_keep(selection, widened(stretch_of(window), &selection->rules->window),
		 scope_of(selection, window) == WINDOW_SCOPE_THREAD ? tid : NO_TASK, GROUP_SLOW);
}

/* Some come late, but not by much. */
static void add_wait(struct selection *selection, struct wait wait)
{
	struct wait *place = vector_push(&selection->waits, wait);

	for (; place > selection->waits.items + selection->first_wait &&
	       place[-1].stretch.until > wait.stretch.until;
	     place--)
		*place = place[-1];
	*place = wait;
}

void selection_learn(struct selection *selection, const struct event *event)
{
	struct stretch moment = {event->time, event->time};
	enum window_group group;

	if (event->kind == EVENT_FORK && event->time)
		add_wait(selection, (struct wait){moment, event->tid, event->parent.tid});
	if (event->kind != EVENT_SAMPLE)
		return;

	enum window_stream which =
		window_streams_identify(&selection->streams, event->stream, &group);

	if (which == STREAM_WINDOW) {
		struct window window = window_decode(event);

		selection_keep(selection, &window, event->tid, group);
	} else if (which == STREAM_TRIGGER) {
		add_keep(selection, widened(moment, &selection->rules->trigger), NO_TASK,
			 GROUP_SLOW);
	} else if (which == STREAM_WAKEUP) {
		struct wakeup wakeup = wakeup_decode(event);

		if (wakeup.by == CAUSE_TASK)
			add_wait(selection, (struct wait){moment, wakeup.sleeper, event->tid});
		else if (text_is(wakeup.interrupt, TIMER_NAME))
			add_wait(selection, (struct wait){moment, wakeup.sleeper, NO_TASK});
	} else if (which == STREAM_SOCKET && socket_wait_decode(event).peer_tid) {
		add_wait(selection,
			 (struct wait){moment, event->tid, socket_wait_decode(event).peer_tid});
	} else if (which == STREAM_RUNNABLE && cause_decode(event).kind == CAUSE_TASK) {
		add_wait(selection, (struct wait){{interval_start(event), event->time},
						  event->tid,
						  cause_decode(event).tid,
						  .is_for_cpu = true});
	}
}

/* Forgets the threads that nothing covers any more, as a long run sees no end of them. */
static void sweep(struct selection *selection, u64 time)
{
	struct table covers = {};

	table_each(entry, &selection->covers) {
		struct cover *cover = entry->value;

		if (MAX(cover->of[GROUP_SLOW].until, cover->of[GROUP_BASELINE].until) >= time)
			table_put(&covers, entry->key, cover);
		else
			free(cover);
	}
	table_deinit(&selection->covers);
	selection->covers = covers;
	selection->sweep_at = 2 * covers.count + SWEEP_FLOOR;
}

static void begin_keep(struct selection *selection, const struct keep *keep)
{
	struct cover *cover = keep->tid == NO_TASK ? &selection->everyone
						   : table_get(&selection->covers, keep->tid);

	if (!cover) {
		cover = NEW(struct cover);
		table_put(&selection->covers, keep->tid, cover);
	}

	struct stretch *stretch = &cover->of[keep->group];

	if (!stretch->until || keep->stretch.since > stretch->until)
		*stretch = keep->stretch;
	stretch->since = MIN(stretch->since, keep->stretch.since);
	stretch->until = MAX(stretch->until, keep->stretch.until);
}

static int compare_keeps(const void *one, const void *other)
{
	return COMPARE(((const struct keep *)one)->stretch.since,
		       ((const struct keep *)other)->stretch.since);
}

void selection_reach(struct selection *selection, u64 time)
{
	if (selection->earliest_new <= time) {
		qsort(selection->keeps.items + selection->first_keep,
		      selection->keeps.count - selection->first_keep, sizeof(struct keep),
		      compare_keeps);
		selection->earliest_new = ~0ULL;
	}
	while (selection->first_keep < selection->keeps.count &&
	       selection->keeps.items[selection->first_keep].stretch.since <= time)
		begin_keep(selection, &selection->keeps.items[selection->first_keep++]);
	while (selection->first_wait < selection->waits.count &&
	       selection->waits.items[selection->first_wait].stretch.until < time)
		selection->first_wait++;
	vector_drop_passed(&selection->keeps, selection->first_keep);
	vector_drop_passed(&selection->waits, selection->first_wait);
	if (selection->covers.count >= selection->sweep_at)
		sweep(selection, time);
}

/* The first group that covers thread TID at TIME, or GROUP_COUNT; and since when anything does. */
static enum window_group group_at(const struct selection *selection, u32 tid, u64 time, u64 *since)
{
	const struct cover *covers[] = {&selection->everyone, table_get(&selection->covers, tid)};
	enum window_group best = GROUP_COUNT;

	*since = time;
	for (size_t i = 0; i < ARRAY_SIZE(covers) && covers[i]; i++)
		for (enum window_group group = 0; group < GROUP_COUNT; group++) {
			const struct stretch *stretch = &covers[i]->of[group];

			if (stretch->until && stretch->since <= time && time <= stretch->until) {
				best = MIN(best, group);
				*since = MIN(*since, stretch->since);
			}
		}
	return best;
}

enum window_group selection_filter(struct selection *selection, struct event *event)
{
	selection_reach(selection, event->time);
	if (event->kind != EVENT_SAMPLE || event->stream->is_ungated ||
	    event->stream == selection->losses)
		return GROUP_SLOW;

	enum window_group group;
	enum window_stream which =
		window_streams_identify(&selection->streams, event->stream, &group);
	u64 since;

	if (which == STREAM_WINDOW)
		return GROUP_SLOW;
	group = group_at(selection,
			 which == STREAM_WAKEUP ? wakeup_decode(event).sleeper : event->tid,
			 event->time, &since);
	/* The end of a goroutine's wait may be noticed only just after that of its request. */
	if (group == GROUP_COUNT && which == STREAM_BLOCKED && event->tid & GOROUTINE_BIT)
		group = group_at(selection, event->tid,
				 interval_start(event) + event->sample.period / 2, &since);
	if (group == GROUP_COUNT || which == STREAM_OTHER)
		return group == GROUP_SLOW ? group : GROUP_COUNT;
	if (which == STREAM_BLOCKED || which == STREAM_RUNNABLE || which == STREAM_SHARED) {
		event->sample.period = MIN(event->sample.period, event->time - since);
		if (!event->sample.period)
			return GROUP_COUNT;
	}
	event->stream =
		selection->streams.of[which][group] ?: selection->streams.of[which][GROUP_SLOW];
	return group;
}
