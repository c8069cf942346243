#include "capture/pipeline.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/goroutines/goroutines.h"
#include "languages/tracker.h"
#include "symbols/tasks.h"
#include "symbols/unwind/unwinder.h"

#include <sched.h>
#include <stdio.h>

#define SIDEBAND_NAME "mappings and tasks"
#define TURN (100 * MICROSECOND)
#define ARREARS_MAX (300 * MILLISECOND)

struct lost_payload {
	u8 prefix[FORMAT_PREFIX];
	u64 count;
	char channel[112];
};

static struct format *lost_format(void)
{
	struct format *format = format_new();

	format_add(format, &(struct field){"channel", "char", FIELD_STRING,
					   .offset = offsetof(struct lost_payload, channel),
					   .size = sizeof(((struct lost_payload *)0)->channel)});
	format_add(format, &(struct field){"count", "u64", FIELD_INTEGER,
					   .offset = offsetof(struct lost_payload, count),
					   .size = sizeof(u64)});
	return format;
}

/* A channel is named as its scriptlet names it. */
static const char *channel_name(const struct stream *stream)
{
	return !stream ? SIDEBAND_NAME : text_after(stream->name, "bpf:") ?: stream->name;
}

/* The sample says what was lost; the loss itself makes other tools warn. */
static struct error *report_loss(struct pipeline *pipeline, struct loss loss, u64 time, u32 cpu)
{
	struct lost_payload payload = {.count = loss.count};
	struct event event = {EVENT_SAMPLE, cpu, NO_TASK, NO_TASK, time, pipeline->losses};

	pipeline->outcome->lost += loss.count;
	if (loss.stream)
		pipeline->outcome->streams[loss.stream->index].lost += loss.count;
	else
		pipeline->outcome->lost_sideband += loss.count;

	if (!pipeline->losses)
		return NULL;
	snprintf(payload.channel, sizeof(payload.channel), "%s", channel_name(loss.stream));
	event.sample = (struct sample){
		.period = 1, .in_kernel = true, .raw = {(const u8 *)&payload, sizeof(payload)}};
	TRY(sink_event(pipeline->first, &event));
	return sink_event(pipeline->first, &(struct event){EVENT_LOST, cpu, NO_TASK, NO_TASK, time,
							   loss.stream, .lost = loss.count});
}

/*
 * When an exec changes a task's privileges, the kernel detaches the task's own events. They see
 * that as an exit before the program is mapped.
 */
static void notice_detachment(struct pipeline *pipeline, const struct event *event)
{
	if (event->kind == EVENT_COMM && event->comm.is_exec) {
		free(table_put(&pipeline->starting, event->tid, xstrdup(event->comm.name)));
		return;
	}

	AUTO_FREE char *program = table_remove(&pipeline->starting, event->tid);

	if (program && event->kind == EVENT_EXIT && !pipeline->outcome->lost_sideband &&
	    !pipeline->has_warned_of_detachment) {
		pipeline->has_warned_of_detachment = true;
		log_warning("%s (process %u) is set-user-id or has other privileges, so the kernel "
			    "stops sampling it and naming its code; probes still fire. -G or -a "
			    "follows such programs",
			    program, event->pid);
	}
}

static struct error *receive_sideband(struct pipeline *pipeline, const struct record *record,
				      u32 cpu)
{
	struct event event;

	if (!sideband_decode(pipeline->sideband, record, &event))
		return NULL;
	event.cpu = cpu;
	event.time = pipeline->time;
	if (event.kind == EVENT_LOST)
		return report_loss(pipeline, (struct loss){NULL, event.lost}, event.time, cpu);
	notice_detachment(pipeline, &event);
	return sink_event(pipeline->first, &event);
}

/*
 * A step takes milliseconds, and a server or a client that had to sit it out would have a slow
 * request of weir's making. The idle policy would be simpler, but a thread that starves while it
 * reads a process's memory holds that process's mmap_lock.
 */
static void give_way(struct pipeline *pipeline)
{
	if (!pipeline->gives_way)
		return;

	u64 now = clock_now();

	if (now < pipeline->turn_end || now > pipeline->time + ARREARS_MAX)
		return;
	sched_yield();
	pipeline->turn_end = clock_now() + TURN;
}

static struct error *receive(struct receiver *receiver, struct record *record, u32 cpu)
{
	struct pipeline *pipeline = container_of(receiver, struct pipeline, receiver);
	bool is_late = record->time < pipeline->time;

	pipeline->time = MAX(pipeline->time, record->time);
	give_way(pipeline);
	if (unlikely(record->stream == STREAM_SIDEBAND))
		return receive_sideband(pipeline, record, cpu);
	if (unlikely(record->stream == STREAM_LOSS))
		return report_loss(pipeline, *(struct loss *)record->payload, pipeline->time, cpu);

	const struct stream *stream = pipeline->tracer->recording->streams.items[record->stream];
	struct event event = {EVENT_SAMPLE, cpu, record->pid, record->tid, record->time, stream};

	pipeline->outcome->late += is_late;
	record_decode(record, stream, &pipeline->frames, &event.sample);
	return sink_event(pipeline->first, &event);
}

static struct error *count(struct sink *sink, const struct event *event)
{
	struct pipeline *pipeline = container_of(sink, struct pipeline, counter);

	give_way(pipeline);
	if (event->stream && event->stream->is_internal) {
		struct event anonymous = *event;

		anonymous.stream = NULL;
		return event->kind == EVENT_LOST ? sink_event(sink->next, &anonymous) : NULL;
	}
	if (event->kind == EVENT_SAMPLE)
		pipeline->outcome->streams[event->stream->index].delivered++;
	return sink_event(sink->next, event);
}

void pipeline_init(struct pipeline *pipeline, struct tracer *tracer)
{
	static const struct sink_ops counting = {.event = count};

	*pipeline = (struct pipeline){{receive},
				      .tracer = tracer,
				      .outcome = &tracer->outcome,
				      .counter = {&counting},
				      .tasks = tasks_new(tracer->recording)};
	if (tracer->plan->request->mode != MODE_STAT)
		pipeline->losses =
			recording_add_stream(tracer->recording, LOST_STREAM, lost_format());
	tracer->outcome.streams =
		xcalloc(tracer->recording->streams.count, sizeof(struct stream_count));
}

void pipeline_deinit(struct pipeline *pipeline)
{
	sink_free(pipeline->languages);
	sink_free(pipeline->unwinder);
	tasks_free(pipeline->tasks);
	table_each(entry, &pipeline->starting)
		free(entry->value);
	table_deinit(&pipeline->starting);
}

static bool takes_stacks(const struct tracer *tracer)
{
	vector_each(writer, &tracer->writers)
		if ((*writer)->ring_set && (*writer)->call_graph.mode >= CALL_GRAPH_FP)
			return true;
	return false;
}

void pipeline_connect(struct pipeline *pipeline, const struct sideband *sideband, struct sink *sink)
{
	const struct tracer *tracer = pipeline->tracer;
	struct sink **link = &pipeline->first;

	pipeline->sideband = sideband;
	/* One stack stands for a whole row of `weir stat`, so it must have only what was hashed. */
	if (takes_stacks(tracer) && tracer->plan->request->mode != MODE_STAT) {
		*link = pipeline->languages =
			language_tracker_new(tracer->recording->typed_frames, tracer->python_walker,
					     goroutines_registry(tracer));
		link = &pipeline->languages->next;
		pipeline->unwinder = unwinder_new(sink);
		unwinder_set_guide(pipeline->unwinder, language_tracker_guide(pipeline->languages));
	}
	vector_each(stage, &tracer->stages) {
		*link = *stage;
		link = &(*stage)->next;
	}
	*link = &pipeline->counter;
	pipeline->counter.next = &pipeline->tasks->stage;
	pipeline->tasks->stage.next = pipeline->unwinder ?: sink;
}

void pipeline_foresee(struct pipeline *pipeline, const struct event *event)
{
	if (pipeline->languages)
		language_tracker_foresee(pipeline->languages, event);
}

struct error *pipeline_advance(struct pipeline *pipeline, u64 time)
{
	pipeline->time = MAX(pipeline->time, time);
	return sink_advance(pipeline->first, pipeline->time);
}

struct error *pipeline_settle_sideband(struct pipeline *pipeline, u64 total)
{
	u64 reported = pipeline->outcome->lost_sideband;

	return total > reported ? report_loss(pipeline, (struct loss){NULL, total - reported},
					      pipeline->time, 0)
				: NULL;
}
