/* Gives goroutines what their threads did for them, and merges that with what scans have seen. */
#include "capture/goroutines/run.h"
#include "event/socket_wait.h"

/* A thread of a followed process. */
struct go_thread {
	u32 goroutine;	      /* that it last worked for, or 0 */
	struct buffer wakeup; /* a copy, held until the interval that it ends says whose that was */
};

struct goroutine_stage {
	struct sink sink;
	struct goroutines *goroutines;
	struct window_streams streams;
	struct table threads;
	struct buffer raw;
};

static struct goroutine_stage *stage_of(struct sink *sink)
{
	return container_of(sink, struct goroutine_stage, sink);
}

static struct error *catch_up(struct followed_process *followed, u64 time)
{
	follower_take_scans(followed->follower, &followed->scans);
	for (; followed->next_scan < followed->scans.count; followed->next_scan++) {
		struct goroutine_scan *scan = &followed->scans.items[followed->next_scan];

		if (scan->time > time)
			return NULL;
		goroutine_waits_set_runner(&followed->waits, scan);
		for (; followed->next_change < scan->changes.count; followed->next_change++) {
			const struct goroutine_change *change =
				&scan->changes.items[followed->next_change];

			if (change->time > time)
				return NULL;
			TRY(goroutine_waits_change(&followed->waits, scan, change));
		}
		followed->next_change = 0;
		goroutine_scan_deinit(scan);
	}
	return NULL;
}

static struct go_thread *thread_of(struct goroutine_stage *stage, u32 tid)
{
	struct go_thread *thread = table_get(&stage->threads, tid);

	if (!thread)
		table_put(&stage->threads, tid, thread = NEW(struct go_thread));
	return thread;
}

static void thread_free(struct go_thread *thread)
{
	if (thread)
		buffer_deinit(&thread->wakeup);
	free(thread);
}

static struct error *release_wakeup(struct goroutine_stage *stage, struct go_thread *thread,
				    u32 sleeper)
{
	if (!thread->wakeup.size)
		return NULL;

	struct event event = *(const struct event *)thread->wakeup.data;
	struct wakeup wakeup = wakeup_decode(&event);

	thread->wakeup.size = 0;
	if (wakeup.by != CAUSE_TASK)
		event.tid = sleeper;
	wakeup.sleeper = sleeper;
	event.sample.raw = wakeup_encode(&wakeup, &stage->raw);
	return sink_event(stage->sink.next, &event);
}

static struct error *send_wakeup(struct goroutine_stage *stage, const struct event *event)
{
	struct go_thread *thread = table_get(&stage->threads, wakeup_decode(event).sleeper);

	if (!thread)
		return sink_event(stage->sink.next, event);
	TRY(release_wakeup(stage, thread, wakeup_decode(event).sleeper));
	event_copy(event, buffer_room(&thread->wakeup, event_copy_size(event)));
	thread->wakeup.size = event_copy_size(event);
	return NULL;
}

/* What a Go thread did on a CPU is in the samples of its goroutine. */
static void rename_holder(struct goroutine_stage *stage, struct event *event)
{
	struct cause cause = cause_decode(event);
	const struct go_thread *holder = table_get(&stage->threads, cause.tid);

	if (cause.kind != CAUSE_TASK || !holder || !holder->goroutine)
		return;
	cause.tid = holder->goroutine;
	event->sample.raw = cause_encode(&cause, &stage->raw);
}

static struct error *adopt_interval(struct goroutine_stage *stage,
				    struct followed_process *followed, struct go_thread *thread,
				    struct event *event)
{
	u64 since = interval_start(event);

	if (thread->goroutine)
		TRY(goroutine_waits_held_thread(&followed->waits, thread->goroutine, &since,
						event->time));
	if (thread->goroutine && since < event->time) {
		event->tid = thread->goroutine;
		event->sample.period = event->time - since;
	}
	return release_wakeup(stage, thread, event->tid);
}

/* Makes an event of a thread one of the goroutine that the thread was working for. */
static struct error *adopt(struct goroutine_stage *stage, struct followed_process *followed,
			   enum window_stream which, struct event *event)
{
	struct go_thread *thread = thread_of(stage, event->tid);
	u64 g = event->sample.user.goroutine;

	/* A note that has no g is about the interval before it. */
	if (g || which != STREAM_NOTE) {
		if (!g && which == STREAM_WAKEUP)
			return NULL;
		thread->goroutine = g ? goroutine_id(event->pid, g) : 0;
	}
	if (which == STREAM_BLOCKED || which == STREAM_RUNNABLE)
		return adopt_interval(stage, followed, thread, event);
	if (!thread->goroutine)
		return NULL;
	event->tid = thread->goroutine;
	return which == STREAM_NOTE
		       ? NULL
		       : goroutine_waits_ran(&followed->waits, event->tid, event->time, 0);
}

/* The waits inside a window must come before it, so they cannot be left to the next scan. */
static struct error *close_window(struct goroutine_waits *waits, const struct event *event)
{
	struct window window = window_decode(event);

	if (window.binding == BOUND_TO_CONNECTION)
		TRY(goroutine_waits_ran(waits, event->tid, window.start + window.request.queued,
					window.start));
	if (window.end_tid & GOROUTINE_BIT)
		TRY(goroutine_waits_ran(waits, window.end_tid, event->time, 0));
	return goroutine_waits_cut(waits, event->tid, event->time);
}

/* The programs on sockets know goroutines, so these events are theirs already. */
static struct error *learn_from(struct goroutine_waits *waits, enum window_stream which,
				const struct event *event)
{
	if (which == STREAM_WINDOW)
		return close_window(waits, event);
	if (which != STREAM_SOCKET)
		return NULL;

	struct socket_wait wait = socket_wait_decode(event);

	return goroutine_waits_ran(waits, event->tid, event->time,
				   wait.kind == WAIT_SEND ? 0 : wait.ready);
}

static struct error *wake_all(struct goroutine_waits *waits, const struct event *waker)
{
	const struct go_woken *woken = (const void *)(waker->sample.raw.data + FORMAT_PREFIX);

	for (size_t i = 0; i < GO_WOKEN_MAX; i++)
		if (woken->waits[i])
			TRY(goroutine_waits_wake(waits, woken->waits[i], waker));
	return NULL;
}

static struct error *stage_sample(struct goroutine_stage *stage, struct event event)
{
	struct followed_process *followed = goroutines_followed(stage->goroutines, event.pid);
	enum window_group group;
	enum window_stream which = window_streams_identify(&stage->streams, event.stream, &group);

	if (followed) {
		TRY(catch_up(followed, event.time));
		if (event.tid & GOROUTINE_BIT)
			TRY(learn_from(&followed->waits, which, &event));
		else if (which != STREAM_WINDOW && which != STREAM_SOCKET && which != STREAM_SHARED)
			TRY(adopt(stage, followed, which, &event));
	}
	if (event.stream == stage->goroutines->woken->stream)
		return followed ? wake_all(&followed->waits, &event) : NULL;
	if (which == STREAM_RUNNABLE)
		rename_holder(stage, &event);
	return which == STREAM_WAKEUP ? send_wakeup(stage, &event)
				      : sink_event(stage->sink.next, &event);
}

static struct error *finish_process(struct followed_process *followed, u64 time)
{
	TRY(catch_up(followed, time));
	return goroutine_waits_cut_all(&followed->waits, time);
}

/* A Go program's main thread is the last to go. */
static struct error *end_task(struct goroutine_stage *stage, const struct event *event)
{
	struct goroutines *goroutines = stage->goroutines;
	struct followed_process *followed = goroutines_followed(goroutines, event->pid);

	thread_free(table_remove(&stage->threads, event->tid));
	if (!followed || event->tid != event->pid)
		return NULL;

	struct error *error = finish_process(followed, event->time);

	follower_stop(followed->follower, &goroutines->source.tracer->summary);
	goroutines_release(goroutines, followed);
	return error;
}

static struct error *stage_event(struct sink *sink, const struct event *event)
{
	struct goroutine_stage *stage = stage_of(sink);

	goroutines_admit(stage->goroutines, &stage->streams, sink->next);
	if (!stage->goroutines->followed_end)
		return sink_event(sink->next, event);
	if (event->kind == EVENT_SAMPLE)
		return stage_sample(stage, *event);
	if (event->kind == EVENT_EXIT ||
	    (event->kind == EVENT_COMM && event->comm.is_exec && event->time))
		TRY(end_task(stage, event));
	return sink_event(sink->next, event);
}

static struct error *stage_advance(struct sink *sink, u64 time)
{
	struct goroutines *goroutines = stage_of(sink)->goroutines;

	goroutines_admit(goroutines, &stage_of(sink)->streams, sink->next);
	for (u32 i = 0; i < goroutines->followed_end; i++) {
		struct followed_process *followed = goroutines->followed[i];

		if (!followed)
			continue;
		TRY(catch_up(followed, time));
		vector_drop_passed(&followed->scans, followed->next_scan);
	}
	return sink_advance(sink->next, time);
}

static struct error *stage_begin(struct sink *sink, const struct recording *recording)
{
	window_streams_find(&stage_of(sink)->streams, recording);
	return sink_begin(sink->next, recording);
}

static struct error *stage_end(struct sink *sink)
{
	const struct goroutines *goroutines = stage_of(sink)->goroutines;
	struct error *error = NULL;

	for (u32 i = 0; i < goroutines->followed_end && !error; i++)
		if (goroutines->followed[i])
			error = finish_process(goroutines->followed[i],
					       goroutines->source.tracer->outcome.stopped);
	return error_first(error, sink_end(sink->next));
}

static void stage_free(struct sink *sink)
{
	struct goroutine_stage *stage = stage_of(sink);

	table_each(entry, &stage->threads)
		thread_free(entry->value);
	table_deinit(&stage->threads);
	buffer_deinit(&stage->raw);
	free(stage);
}

struct sink *goroutine_stage_new(struct goroutines *goroutines)
{
	static const struct sink_ops ops = {
		.begin = stage_begin,
		.event = stage_event,
		.advance = stage_advance,
		.end = stage_end,
		.free = stage_free,
	};

	return &NEW(struct goroutine_stage, .sink.ops = &ops, .goroutines = goroutines)->sink;
}
