#include "base/clock.h"
#include "capture/windows/run.h"
#include "retain/retainer.h"

#include <stdio.h>

#define POLL_INTERVAL (25 * MILLISECOND)
/* Until then it is cheaper to hold a slow window's events than to write too many and thin them. */
#define PROMISE_AGE (100 * MILLISECOND)

/* Something that happened in user space, and waits for the events to reach its time. */
struct deferred {
	u64 time;
	bool is_signal;
	u32 pid, tid;
	bool ends_sharing;
	union {
		struct window_facts facts;
		u8 room[sizeof(struct window_facts) + WINDOW_LABEL_SIZE];
	};
};

struct watcher {
	struct sink sink;
	struct windows *windows;
	struct window_streams streams;
	u64 position;
	u64 last_id;

	VECTOR(struct deferred) deferred;
	size_t first_deferred;

	sighting_vector open;
	u64 polled;  /* when the latest look at the table was over */
	u64 settles; /* what that look settles once the events have reached that time */
	struct buffer raw;
	char digits[24];
};

static struct watcher *watcher_of(struct sink *sink)
{
	return container_of(sink, struct watcher, sink);
}

/* Where some windows have strings for labels, the numbers of others become strings too. */
static struct bytes label_text(struct watcher *watcher, const struct planned_window *planned,
			       const struct window_facts *facts)
{
	const char *text = (const char *)facts->label;

	if (!planned || !planned->has_label)
		return (struct bytes){};
	if (planned->label_type != LABEL_STRING) {
		snprintf(watcher->digits, sizeof(watcher->digits),
			 planned->label_type == LABEL_SIGNED ? "%lld" : "%llu", facts->label[0]);
		text = watcher->digits;
	}
	return (struct bytes){(const u8 *)text, strnlen(text, WINDOW_LABEL_SIZE)};
}

static struct window window_from(struct watcher *watcher, const struct window_facts *facts)
{
	const struct watched_set *watched = watcher->windows->sets.items[facts->set];
	struct window window = {
		.key = facts->key,
		.start = facts->start,
		.duration = facts->duration,
		.ending = facts->ending,
		.end_tid = facts->ending == ENDED_COMPLETE ? facts->end_tid : 0,
		.label_type = watcher->windows->plan->label_type,
	};
	const char *function = watched->planned ? watched->planned->goroutine_function : NULL;

	if (function) {
		window.binding = BOUND_TO_GOROUTINE;
		window.function = (struct bytes){(const u8 *)function, strlen(function)};
	}
	if (window.label_type == LABEL_STRING)
		window.label = label_text(watcher, watched->planned, facts);
	else
		window.label_number = facts->label[0];
	return window;
}

struct error *windows_judge(struct windows *windows, struct watched_set *watched,
			    struct window *window, struct event event)
{
	struct watcher *watcher = watcher_of(windows->watcher);
	const char *name = watched->durations->name;
	enum window_group group = watched_judge(windows, watched, window, watcher->position);

	if (group == GROUP_COUNT)
		return NULL;
	window->id = ++watcher->last_id;
	window->name = (struct bytes){(const u8 *)name, strlen(name)};
	window->keying = watched->keying;
	event.stream = watcher->streams.of[STREAM_WINDOW][group];
	event.sample = (struct sample){.period = 1, .raw = window_encode(window, &watcher->raw)};
	return sink_event(watcher->sink.next, &event);
}

static struct error *judge_window(struct watcher *watcher, const struct window_facts *facts,
				  struct event event)
{
	struct window window = window_from(watcher, facts);

	return windows_judge(watcher->windows, watcher->windows->sets.items[facts->set], &window,
			     event);
}

static struct error *send_deferred(struct watcher *watcher, struct deferred *deferred)
{
	static const u8 not_shared[FORMAT_PREFIX + 1];
	struct windows *windows = watcher->windows;
	u64 time = watcher->position = MAX(deferred->time, watcher->position);
	struct event event = {.pid = deferred->pid, .tid = deferred->tid, .time = time};

	event.sample.period = 1;
	if (deferred->is_signal) {
		windows->trigger_count++;
		event.stream = windows->triggers->stream;
		event.sample.raw = trigger_encode("SIGUSR2", &watcher->raw);
		return sink_event(watcher->sink.next, &event);
	}
	deferred->facts.duration = time - MIN(deferred->facts.start, time);
	TRY(judge_window(watcher, &deferred->facts, event));
	if (!deferred->ends_sharing)
		return NULL;
	event.stream = windows->table.sharing->stream;
	event.sample.raw = (struct bytes){not_shared, sizeof(not_shared)};
	return sink_event(watcher->sink.next, &event);
}

static struct error *reach(struct watcher *watcher, u64 time)
{
	while (watcher->first_deferred < watcher->deferred.count &&
	       watcher->deferred.items[watcher->first_deferred].time <= time) {
		TRY(send_deferred(watcher, &watcher->deferred.items[watcher->first_deferred++]));
		if (watcher->first_deferred == watcher->deferred.count)
			watcher->first_deferred = watcher->deferred.count = 0;
	}
	watcher->position = MAX(watcher->position, time);
	return NULL;
}

static void end_window(struct watcher *watcher, const struct window_sighting *window,
		       enum window_ending ending, u64 time)
{
	const struct window_table *table = &watcher->windows->table;
	struct deferred deferred = {time, .pid = window->pid, .tid = window->tid};
	u32 windows_left;

	if (!window_table_end(table, window, ending, &deferred.facts, &windows_left) ||
	    !table->ended)
		return;
	deferred.ends_sharing = table->sharing && windows_left == 1;
	vector_push(&watcher->deferred, deferred);
}

bool windows_promise(struct windows *windows, const struct watched_set *watched, u64 start, u64 age,
		     u32 tid)
{
	struct window so_far = {.start = start, .duration = age, .keying = watched->keying};

	if (!windows->retainer || age < PROMISE_AGE ||
	    !judge_favors(watched_current_judge(watched), start, age))
		return false;
	retainer_promise(windows->retainer, &so_far, tid);
	windows->needs_thinning = true;
	return true;
}

/* The time before which nothing more is to be learnt of a window that was open at NOW. */
static u64 look_after(struct watcher *watcher, const struct window_sighting *window, u64 now)
{
	struct windows *windows = watcher->windows;
	const struct watched_set *watched = windows->sets.items[window->set];
	u64 age = now - MIN(window->start, now);

	if (age >= windows->plan->limit)
		end_window(watcher, window, ENDED_AT_LIMIT, now);
	return windows_promise(windows, watched, window->start, age, window->tid) ? now
										  : window->start;
}

/* A window holds the gate from before its start until its record is written. */
static bool any_is_open(const struct windows *windows)
{
	return __atomic_load_n(&windows->table.state->gate_holds, __ATOMIC_ACQUIRE) >
	       windows->plan->has_triggers;
}

/*
 * A window that this look misses has either not begun, or ended and left a record. So the look
 * counts only once the events have passed the time when it was over.
 */
static void poll_windows(struct watcher *watcher, u64 now)
{
	struct windows *windows = watcher->windows;

	vector_each(watched, &windows->sets)
		watched_take_stock(windows, *watched);
	watcher->settles = now;
	if (any_is_open(windows)) {
		if (!window_table_scan(&windows->table, &watcher->open))
			watcher->settles = 0;
		vector_each(window, &watcher->open) {
			u64 settled = look_after(watcher, window, now);

			watcher->settles = MIN(watcher->settles, settled);
		}
	}
	watcher->polled = clock_now();
}

static struct error *watcher_begin(struct sink *sink, const struct recording *recording)
{
	struct watcher *watcher = watcher_of(sink);

	window_streams_find(&watcher->streams, recording);
	return sink_begin(sink->next, recording);
}

static struct error *watcher_event(struct sink *sink, const struct event *event)
{
	struct watcher *watcher = watcher_of(sink);
	struct windows *windows = watcher->windows;

	TRY(reach(watcher, event->time));
	if (event->kind != EVENT_SAMPLE)
		return sink_event(sink->next, event);
	if (windows->table.ended && event->stream == windows->table.ended->stream)
		return judge_window(watcher, (const void *)(event->sample.raw.data + FORMAT_PREFIX),
				    *event);
	windows->trigger_count += windows->triggers && event->stream == windows->triggers->stream;
	return sink_event(sink->next, event);
}

static struct error *watcher_advance(struct sink *sink, u64 time)
{
	struct watcher *watcher = watcher_of(sink);
	struct windows *windows = watcher->windows;
	u64 now = clock_now();

	TRY(reach(watcher, time));
	if (windows->retainer && time > watcher->polled)
		retainer_settle(windows->retainer, watcher->settles);
	if (time > watcher->polled && now >= watcher->polled + POLL_INTERVAL &&
	    !windows->tracer->outcome.stopped) {
		if (windows->plan->has_windows)
			poll_windows(watcher, now);
		windows_show_status(windows);
	}
	return sink_advance(sink->next, time);
}

static struct error *watcher_trigger(struct sink *sink, u64 time)
{
	struct watcher *watcher = watcher_of(sink);

	watcher->windows->was_signalled = true;
	if (watcher->windows->triggers)
		vector_push(&watcher->deferred, {time, .is_signal = true});
	return sink_trigger(sink->next, time);
}

static struct error *watcher_end(struct sink *sink)
{
	struct watcher *watcher = watcher_of(sink);
	struct windows *windows = watcher->windows;

	if (windows->plan->has_windows) {
		window_table_scan(&windows->table, &watcher->open);
		vector_each(window, &watcher->open)
			end_window(watcher, window, ENDED_WITH_RUN,
				   windows->tracer->outcome.stopped);
	}

	struct error *error = reach(watcher, ~0ULL);

	vector_each(watched, &windows->sets)
		watched_take_stock(windows, *watched);
	error = error_first(error, sink_end(sink->next));
	windows_count_thinning(windows);
	windows_summarize(windows);
	return error;
}

static void watcher_free(struct sink *sink)
{
	struct watcher *watcher = watcher_of(sink);

	vector_deinit(&watcher->deferred);
	vector_deinit(&watcher->open);
	buffer_deinit(&watcher->raw);
	free(watcher);
}

struct sink *window_watcher_new(struct windows *windows)
{
	static const struct sink_ops ops = {
		.begin = watcher_begin,
		.event = watcher_event,
		.advance = watcher_advance,
		.trigger = watcher_trigger,
		.end = watcher_end,
		.free = watcher_free,
	};

	windows->watcher = &NEW(struct watcher, .sink.ops = &ops, .windows = windows)->sink;
	return windows->watcher;
}
