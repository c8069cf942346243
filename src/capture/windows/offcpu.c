#include "capture/windows/offcpu.h"

#include "base/clock.h"
#include "base/table.h"
#include "capture/windows/departure.h"
#include "capture/windows/wait_notes.h"

#include <sys/queue.h>

#define CUTS_A_MARGIN 4 /* bounds what a storm of triggers writes for each sleeping thread */
/* The same for a preempted one, which may also have moved to another CPU. */
#define TURNS_QUEUED 16
#define TURNS_REMEMBERED 64
#define LEAVING_TIME (100 * MICROSECOND) /* in which an NMI may still sample a departed thread */
#define WORTH_A_STACK MILLISECOND	 /* of a followed thread's wait for a CPU, after a sleep */

enum whereabouts {
	ON_CPU,
	BLOCKED,
	RUNNABLE,
};

/* A watched thread that has an interval under way. */
struct thread {
	u32 pid, tid;
	enum whereabouts is;
	u64 since;
	struct departure departure;
	u64 losses;	/* of the stage, at that time */
	u32 cpu;	/* that it waits for, or NO_TASK if that is not known yet */
	u32 turns_left; /* while this is nonzero it is in its CPU's queue */
	LIST_ENTRY(thread) in_queue;
	u64 shared_since; /* or 0 */
};

/* A task's time on a CPU that others were waiting for. */
struct cpu_turn {
	u64 end;
	struct scheduling holder;
};

struct cpu {
	LIST_HEAD(, thread) queue; /* those who were preempted here */
	struct cpu_turn turns[TURNS_REMEMBERED];
	u64 turn_count;
};

struct offcpu {
	struct sink sink;
	struct offcpu_inputs inputs;
	struct window_streams streams;
	struct table threads;
	VECTOR(struct thread *) spares;
	struct departures departures;
	struct cpu *cpus;
	u64 losses;
	u64 cut_at; /* the end of a margin that has not been reached; or 0 */
	u64 last_cut;
	u64 position;
	struct buffer raw, path;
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
	if (thread->is == ON_CPU)
		departure_clear(&stage->departures, &thread->departure);
	if (thread->is == ON_CPU && !thread->shared_since)
		vector_push(&stage->spares, table_remove(&stage->threads, thread->tid));
}

static struct error *send(struct offcpu *stage, enum window_stream which, struct event *event)
{
	event->stream = stage->streams.of[which][GROUP_SLOW];
	return sink_event(stage->sink.next, event);
}

/* Of EVENT, the thread, the CPU and the time are used. */
static struct error *send_note(struct offcpu *stage, const struct event *event,
			       const struct note *note)
{
	struct event sent = {
		EVENT_SAMPLE, event->cpu,
		event->pid,   event->tid,
		event->time,  .sample = {.period = 1, .raw = note_encode(note, &stage->raw)}};

	sent.sample.user.goroutine = event->sample.user.goroutine;
	return send(stage, STREAM_NOTE, &sent);
}

static struct error *name_outsider(struct offcpu *stage, const struct event *event,
				   const struct scheduling *record)
{
	struct note note;

	return scheduling_outsider(record, &note) ? send_note(stage, event, &note) : NULL;
}

/* Sends EVENT as an interval: a runnable one behind HOLDER, or with NULL a blocked one. */
static struct error *send_interval(struct offcpu *stage, struct event event, u64 since, u64 until,
				   const struct scheduling *holder)
{
	if (until <= since)
		return NULL;
	event.time = until;
	event.sample.period = until - since;
	event.sample.raw = (struct bytes){};
	if (!holder)
		return send(stage, STREAM_BLOCKED, &event);

	struct cause cause = scheduling_cause(holder);

	TRY(name_outsider(stage, &event, holder));
	event.sample.raw = cause_encode(&cause, &stage->raw);
	return send(stage, STREAM_RUNNABLE, &event);
}

static struct event without_stack(const struct event *event)
{
	return (struct event){EVENT_SAMPLE, event->cpu, event->pid, event->tid,
			      .sample.user.goroutine = event->sample.user.goroutine};
}

/* Sends the turns that others have had on CPU since *SINCE, which are past, and moves that on. */
static struct error *send_past_turns(struct offcpu *stage, const struct event *event, u32 cpu_index,
				     u64 *since)
{
	if (!stage->inputs.is_selecting || cpu_index >= stage->inputs.cpu_count)
		return NULL;

	const struct cpu *cpu = &stage->cpus[cpu_index];
	u64 first = cpu->turn_count;

	while (first && cpu->turn_count - first < TURNS_REMEMBERED &&
	       cpu->turns[(first - 1) % TURNS_REMEMBERED].end > *since)
		first--;
	for (; first < cpu->turn_count; first++) {
		const struct cpu_turn *turn = &cpu->turns[first % TURNS_REMEMBERED];

		if (turn->holder.other_tid == event->tid)
			continue;
		TRY(send_interval(stage, *event, *since, turn->end, &turn->holder));
		*since = turn->end;
	}
	return NULL;
}

/* Sends the part of the thread's wait that lies before TIME. HOLDER has had the CPU until then. */
static struct error *send_wait(struct offcpu *stage, struct thread *thread, u64 time,
			       const struct scheduling *holder)
{
	u64 since = thread->since;

	if (thread->is == ON_CPU || time <= since)
		return NULL;
	thread->since = time;
	return send_interval(stage, departure_get(&stage->departures, &thread->departure), since,
			     time, thread->is == RUNNABLE ? holder : NULL);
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
		TRY(send_wait(stage, thread, time, &(struct scheduling){.other = OTHER_OUTSIDE}));
	return send_shared(stage, thread, time, 0);
}

static struct error *cut_all(struct offcpu *stage, u64 time)
{
	table_each(entry, &stage->threads)
		TRY(cut(stage, entry->value, time));
	return NULL;
}

static void leave_queue(struct thread *thread)
{
	if (thread->turns_left)
		LIST_REMOVE(thread, in_queue);
	thread->turns_left = 0;
}

static void end_wait(struct offcpu *stage, struct thread *thread)
{
	leave_queue(thread);
	thread->is = ON_CPU;
	forget_if_idle(stage, thread);
}

static void depart(struct offcpu *stage, const struct event *event, const struct scheduling *record)
{
	struct thread *thread = thread_of(stage, event);

	leave_queue(thread);
	thread->is = record->move == MOVE_BLOCKED ? BLOCKED : RUNNABLE;
	thread->since = event->time;
	thread->losses = stage->losses;
	thread->cpu = thread->is == RUNNABLE ? event->cpu : NO_TASK;
	departure_set(&stage->departures, &thread->departure, event);
	if (thread->is == RUNNABLE) {
		thread->turns_left = TURNS_QUEUED;
		LIST_INSERT_HEAD(&stage->cpus[event->cpu].queue, thread, in_queue);
	}
}

/* Each who waits for the CPU has waited for its last holder until now. */
static struct error *hand_over(struct offcpu *stage, const struct event *event,
			       const struct scheduling *holder)
{
	struct cpu *cpu = &stage->cpus[event->cpu];

	cpu->turns[cpu->turn_count++ % TURNS_REMEMBERED] = (struct cpu_turn){event->time, *holder};
	for (struct thread *next = LIST_FIRST(&cpu->queue), *thread; (thread = next);) {
		next = LIST_NEXT(thread, in_queue);
		/* A thread whose return was missed is still queued when its own turn ends. */
		if (thread->tid != holder->other_tid)
			TRY(send_wait(stage, thread, event->time, holder));
		if (thread->turns_left == 1)
			leave_queue(thread);
		else
			thread->turns_left--;
	}
	return NULL;
}

/* A record with no stack of a waker is of the sleeper. */
static struct error *send_wakeup(struct offcpu *stage, const struct event *event,
				 const struct scheduling *record)
{
	struct wakeup wakeup = scheduling_wakeup(record);
	struct event sent = *event;

	TRY(name_outsider(stage, event, record));
	sent.sample.raw = wakeup_encode(&wakeup, &stage->raw);
	return send(stage, STREAM_WAKEUP, &sent);
}

static struct error *wake(struct offcpu *stage, struct thread *thread, const struct event *event,
			  const struct scheduling *record)
{
	if (thread->is != BLOCKED)
		return NULL;
	TRY(send_wakeup(stage, event, record));
	TRY(send_wait(stage, thread, event->time, NULL));
	thread->is = RUNNABLE;
	return NULL;
}

/* A thread that slept and had no wake-up was woken while it was still leaving the CPU. */
static struct error *resume(struct offcpu *stage, struct thread *thread, const struct event *event,
			    const struct scheduling *record)
{
	if (thread->is != ON_CPU) {
		struct event departure = departure_get(&stage->departures, &thread->departure);

		thread->is = RUNNABLE;
		TRY(send_past_turns(stage, &departure,
				    thread->cpu == NO_TASK ? event->cpu : thread->cpu,
				    &thread->since));
		TRY(send_wait(stage, thread, event->time, record));
	}
	end_wait(stage, thread);
	return NULL;
}

/* A kernel may not run the program that reports a thread's return. Then a sample ends the wait. */
static struct error *notice_running(struct offcpu *stage, const struct event *sample)
{
	struct thread *thread = table_get(&stage->threads, sample->tid);

	if (!thread || thread->is == ON_CPU || sample->time < thread->since + LEAVING_TIME)
		return NULL;
	TRY(cut(stage, thread, sample->time));
	end_wait(stage, thread);
	return NULL;
}

/* The whole wait of a followed thread. Its wake-up has been sent in its time. */
static struct error *send_return(struct offcpu *stage, const struct event *event,
				 const struct scheduling *record)
{
	u64 started = stage->inputs.outcome->started, since = MAX(record->ready, started);
	struct event bare = without_stack(event);
	bool needs_stack = !record->left || event->time - since >= WORTH_A_STACK;

	if (record->left)
		TRY(send_interval(stage, *event, MAX(record->left, started), record->ready, NULL));
	TRY(send_past_turns(stage, &bare, record->cpu, &since));
	return send_interval(stage, needs_stack ? *event : bare, since, event->time, record);
}

static struct error *follow_thread(struct offcpu *stage, const struct event *event)
{
	struct scheduling record = scheduling_read(event);
	struct thread *thread = table_get(&stage->threads, record.tid);

	if (record.move == MOVE_HANDOVER)
		return hand_over(stage, event, &record);
	if (!record.tid)
		return NULL;
	switch (record.move) {
	case MOVE_WOKEN:
		if (record.ready)
			return send_wakeup(stage, event, &record);
		return thread ? wake(stage, thread, event, &record) : NULL;
	case MOVE_RESUMED:
		return thread ? resume(stage, thread, event, &record) : NULL;
	case MOVE_RETURNED:
		return send_return(stage, event, &record);
	default:
		depart(stage, event, &record);
		return NULL;
	}
}

static struct error *pass_note(struct offcpu *stage, const struct event *event)
{
	struct note note = kernel_note_read(event, &stage->path);

	return note.kind == NOTE_FILE && !note.name.size ? NULL : send_note(stage, event, &note);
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
	if (thread && stage->losses && window.end_tid == event->tid &&
	    thread->since < event->time) {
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
	if (stream == stage->inputs.notes)
		return pass_note(stage, event);
	if (stream == stage->inputs.sharing)
		return follow_sharing(stage, event);
	if (stream == streams->of[STREAM_SAMPLES][GROUP_SLOW])
		TRY(notice_running(stage, event));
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
	struct error *error = cut_all(stage, MAX(stage->inputs.outcome->stopped, stage->position));

	return error_first(error, sink_end(sink->next));
}

static void offcpu_free(struct sink *sink)
{
	struct offcpu *stage = container_of(sink, struct offcpu, sink);

	table_each(entry, &stage->threads)
		vector_push(&stage->spares, entry->value);
	vector_each(thread, &stage->spares) {
		departure_deinit(&stage->departures, &(*thread)->departure);
		free(*thread);
	}
	vector_deinit(&stage->spares);
	departures_deinit(&stage->departures);
	table_deinit(&stage->threads);
	buffer_deinit(&stage->raw);
	buffer_deinit(&stage->path);
	free(stage->cpus);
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

	stage->cpus = xcalloc(inputs->cpu_count, sizeof(*stage->cpus));
	return &stage->sink;
}
