#include "capture/windows/offcpu.h"

#include "abi/scheduler.h"
#include "base/clock.h"
#include "base/table.h"

#include <stdio.h>
#include <sys/queue.h>

/* A shorter turn on a CPU is counted as the next holder's, to save an interval and its stack. */
#define SHORTEST_TURN (100 * MICROSECOND)
#define CUTS_A_MARGIN 4 /* bounds what a storm of triggers writes for each sleeping thread */

enum whereabouts {
	ON_CPU,
	BLOCKED,
	RUNNABLE,
};

/* A thread that has an interval under way. */
struct thread {
	u32 pid, tid;
	enum whereabouts is;
	u64 since;
	struct buffer departure; /* a copy of the event, for its stack */
	u64 losses;		 /* of the stage, at that time */
	struct cause holder;	 /* of the CPU that it waits for, as far as is known */
	u32 turns_left;		 /* while this is nonzero it is in its CPU's queue */
	LIST_ENTRY(thread) in_queue;
	u64 shared_since; /* or 0 */
};

struct offcpu {
	struct sink sink;
	struct offcpu_inputs inputs;
	struct window_streams streams;
	struct table threads;
	VECTOR(struct thread *) spares;
	LIST_HEAD(, thread) * queues; /* for each CPU, those who were preempted there */
	u64 losses;
	u64 cut_at; /* the end of a margin that has not been reached; or 0 */
	u64 last_cut;
	u64 position;
	struct buffer raw;
};

static struct thread *thread_of(struct offcpu *stage, const struct event *event)
{
	struct thread *thread = table_get(&stage->threads, event->tid);

	if (!thread) {
		thread = stage->spares.count ? stage->spares.items[--stage->spares.count]
					     : NEW(struct thread);
		table_put(&stage->threads, event->tid, thread);
	}
	thread->pid = event->pid;
	thread->tid = event->tid;
	return thread;
}

static void forget_if_idle(struct offcpu *stage, struct thread *thread)
{
	if (thread->is == ON_CPU && !thread->shared_since)
		vector_push(&stage->spares, table_remove(&stage->threads, thread->tid));
}

static struct error *send(struct offcpu *stage, enum window_stream which, struct event *event)
{
	event->stream = stage->streams.of[which][GROUP_SLOW];
	return sink_event(stage->sink.next, event);
}

/* Sends the part of the thread's wait that lies before TIME. */
static struct error *send_wait(struct offcpu *stage, struct thread *thread, u64 time)
{
	if (thread->is == ON_CPU || time <= thread->since)
		return NULL;

	struct event event = *(const struct event *)thread->departure.data;

	event.time = time;
	event.sample.period = time - thread->since;
	event.sample.raw = thread->is == RUNNABLE ? cause_encode(&thread->holder, &stage->raw)
						  : (struct bytes){};
	thread->since = time;
	return send(stage, thread->is == RUNNABLE ? STREAM_RUNNABLE : STREAM_BLOCKED, &event);
}

static struct error *send_shared(struct offcpu *stage, struct thread *thread, u64 time, u32 cpu)
{
	if (!thread->shared_since || time <= thread->shared_since)
		return NULL;

	struct event event = {EVENT_SAMPLE, cpu,  thread->pid,
			      thread->tid,  time, .sample.period = time - thread->shared_since};

	thread->shared_since = time;
	return send(stage, STREAM_SHARED, &event);
}

/* After a loss, the record that ended the wait may be the one that is missing. */
static struct error *cut(struct offcpu *stage, struct thread *thread, u64 time)
{
	if (thread->losses == stage->losses)
		TRY(send_wait(stage, thread, time));
	return send_shared(stage, thread, time, 0);
}

static struct error *cut_all(struct offcpu *stage, u64 time)
{
	table_each(entry, &stage->threads)
		TRY(cut(stage, entry->value, time));
	return NULL;
}

static struct cause other_in(const struct scheduling *record)
{
	return (struct cause){record->cause, record->other_pid, record->other_tid};
}

static void leave_queue(struct thread *thread)
{
	if (thread->turns_left)
		LIST_REMOVE(thread, in_queue);
	thread->turns_left = 0;
}

static void depart(struct offcpu *stage, const struct event *event, const struct scheduling *record)
{
	struct thread *thread = thread_of(stage, event);

	leave_queue(thread);
	thread->is = record->move == MOVE_BLOCKED ? BLOCKED : RUNNABLE;
	thread->since = event->time;
	thread->losses = stage->losses;
	thread->holder = (struct cause){CAUSE_IDLE};
	event_copy(event, buffer_room(&thread->departure, event_copy_size(event)));
	if (thread->is == RUNNABLE) {
		thread->turns_left = HANDOVERS_FOLLOWED;
		LIST_INSERT_HEAD(&stage->queues[event->cpu], thread, in_queue);
	}
}

/* Each who waits for the CPU has waited for its last holder until now. */
static struct error *hand_over(struct offcpu *stage, const struct event *event, struct cause holder)
{
	for (struct thread *next = LIST_FIRST(&stage->queues[event->cpu]), *thread;
	     (thread = next);) {
		next = LIST_NEXT(thread, in_queue);
		if (memcmp(&thread->holder, &holder, sizeof(holder)) != 0 &&
		    event->time >= thread->since + SHORTEST_TURN)
			TRY(send_wait(stage, thread, event->time));
		thread->holder = holder;
		if (thread->turns_left == 1)
			leave_queue(thread);
		else
			thread->turns_left--;
	}
	return NULL;
}

static void name_interrupt(const struct scheduling *record, char name[INTERRUPT_NAME_SIZE])
{
	static const char *const names[] = {
		[0] = "interrupt",
		[INTERRUPT_TIMER] = "timer",
		[INTERRUPT_CALL] = "function call interrupt",
		[INTERRUPT_WORK] = "irq_work",
		[INTERRUPT_DEVICE] = "irq ",
		[INTERRUPT_SOFT] = "softirq HI",
		"timer",
		"softirq NET_TX",
		"softirq NET_RX",
		"softirq BLOCK",
		"softirq IRQ_POLL",
		"softirq TASKLET",
		"softirq SCHED",
		"timer",
		"softirq RCU",
	};

	snprintf(name, INTERRUPT_NAME_SIZE, "%s%.*s",
		 record->interrupt < ARRAY_SIZE(names) ? names[record->interrupt] : "softirq",
		 (int)sizeof(record->device), record->device);
}

static struct error *wake(struct offcpu *stage, struct thread *thread, const struct event *event,
			  const struct scheduling *record)
{
	struct wakeup wakeup = {record->cause, thread->tid};
	struct event sent = *event;

	if (thread->is != BLOCKED)
		return NULL;
	if (wakeup.by == CAUSE_INTERRUPT)
		name_interrupt(record, wakeup.interrupt);
	if (wakeup.by != CAUSE_TASK) {
		sent.pid = thread->pid;
		sent.tid = thread->tid;
	}
	sent.sample.raw = wakeup_encode(&wakeup, &stage->raw);
	TRY(send(stage, STREAM_WAKEUP, &sent));
	TRY(send_wait(stage, thread, event->time));
	thread->is = RUNNABLE;
	return NULL;
}

/* A thread that slept and had no wake-up was woken while it was still leaving the CPU. */
static struct error *resume(struct offcpu *stage, struct thread *thread, u64 time,
			    const struct scheduling *record)
{
	struct error *error = NULL;

	leave_queue(thread);
	if (thread->is != ON_CPU) {
		thread->is = RUNNABLE;
		thread->holder = other_in(record);
		error = send_wait(stage, thread, time);
	}
	thread->is = ON_CPU;
	forget_if_idle(stage, thread);
	return error;
}

static struct error *follow_thread(struct offcpu *stage, const struct event *event)
{
	struct scheduling record;

	memcpy(&record, event->sample.raw.data + FORMAT_PREFIX, sizeof(record));
	if (record.move == MOVE_HANDOVER)
		return hand_over(stage, event, other_in(&record));
	if (record.move == MOVE_BLOCKED || record.move == MOVE_PREEMPTED) {
		if (record.tid)
			depart(stage, event, &record);
		return NULL;
	}

	struct thread *thread = table_get(&stage->threads, record.tid);

	if (!thread)
		return NULL;
	return record.move == MOVE_WOKEN ? wake(stage, thread, event, &record)
					 : resume(stage, thread, event->time, &record);
}

static struct error *follow_sharing(struct offcpu *stage, const struct event *event)
{
	struct thread *thread = thread_of(stage, event);
	struct error *error = send_shared(stage, thread, event->time, event->cpu);

	thread->shared_since = event->sample.raw.data[FORMAT_PREFIX] ? event->time : 0;
	forget_if_idle(stage, thread);
	return error;
}

/* A later margin only prolongs an earlier one, but thinning may yet remove it: hence a cut now. */
static struct error *plan_cut(struct offcpu *stage, u64 now, u64 margin)
{
	bool replaces = stage->cut_at && now + margin > stage->cut_at;

	if (replaces && now >= stage->last_cut + margin / CUTS_A_MARGIN) {
		stage->last_cut = now;
		TRY(cut_all(stage, now));
	}
	stage->cut_at = MAX(stage->cut_at, now + margin);
	return NULL;
}

static struct error *cut_at_window(struct offcpu *stage, const struct event *event, bool is_slow)
{
	struct thread *thread = table_get(&stage->threads, event->tid);
	const struct keep_rules *rules = stage->inputs.rules;
	struct window window = window_decode(event);

	/* A gap in one CPU's records may last, but a thread that ends a window is not waiting. */
	if (thread && stage->losses && window.end_tid == event->tid) {
		leave_queue(thread);
		thread->is = ON_CPU;
	}
	if (is_slow && rules->window.after)
		TRY(plan_cut(stage, event->time, rules->window.after));
	if (window.keying == KEYED_GLOBALLY && stage->inputs.is_selecting)
		return cut_all(stage, event->time);
	return thread ? cut(stage, thread, event->time) : NULL;
}

static struct error *reach(struct offcpu *stage, u64 time)
{
	u64 cut_at = stage->cut_at;

	stage->position = MAX(stage->position, time);
	if (!cut_at || time <= cut_at)
		return NULL;
	stage->cut_at = 0;
	return cut_all(stage, cut_at);
}

static struct error *offcpu_begin(struct sink *sink, const struct recording *recording)
{
	window_streams_find(&container_of(sink, struct offcpu, sink)->streams, recording);
	return sink_begin(sink->next, recording);
}

static struct error *offcpu_event(struct sink *sink, const struct event *event)
{
	struct offcpu *stage = container_of(sink, struct offcpu, sink);
	const struct stream *stream = event->stream;
	const struct window_streams *streams = &stage->streams;

	TRY(reach(stage, event->time));
	if (event->kind == EVENT_LOST && stream && stream == stage->inputs.scheduling)
		stage->losses++;
	if (event->kind != EVENT_SAMPLE)
		return sink_event(sink->next, event);
	if (stream == stage->inputs.scheduling)
		return follow_thread(stage, event);
	if (stream == stage->inputs.sharing)
		return follow_sharing(stage, event);
	if (stream == streams->of[STREAM_WINDOW][GROUP_SLOW] ||
	    stream == streams->of[STREAM_WINDOW][GROUP_BASELINE])
		TRY(cut_at_window(stage, event, stream == streams->of[STREAM_WINDOW][GROUP_SLOW]));
	if (stream == streams->of[STREAM_TRIGGER][GROUP_SLOW])
		TRY(plan_cut(stage, event->time, stage->inputs.rules->trigger.after));
	return sink_event(sink->next, event);
}

static struct error *offcpu_advance(struct sink *sink, u64 time)
{
	TRY(reach(container_of(sink, struct offcpu, sink), time));
	return sink_advance(sink->next, time);
}

static struct error *offcpu_end(struct sink *sink)
{
	struct offcpu *stage = container_of(sink, struct offcpu, sink);
	struct error *error = cut_all(stage, MAX(*stage->inputs.stopped, stage->position));

	return error_first(error, sink_end(sink->next));
}

static void offcpu_free(struct sink *sink)
{
	struct offcpu *stage = container_of(sink, struct offcpu, sink);

	table_each(entry, &stage->threads)
		vector_push(&stage->spares, entry->value);
	vector_each(thread, &stage->spares) {
		buffer_deinit(&(*thread)->departure);
		free(*thread);
	}
	vector_deinit(&stage->spares);
	table_deinit(&stage->threads);
	buffer_deinit(&stage->raw);
	free(stage->queues);
	free(stage);
}

struct sink *offcpu_new(const struct offcpu_inputs *inputs)
{
	static const struct sink_ops ops = {
		.begin = offcpu_begin,
		.event = offcpu_event,
		.advance = offcpu_advance,
		.end = offcpu_end,
		.free = offcpu_free,
	};
	struct offcpu *stage = NEW(struct offcpu, .sink.ops = &ops, .inputs = *inputs);

	stage->queues = xcalloc(inputs->cpu_count, sizeof(*stage->queues));
	return &stage->sink;
}
