#include "output/trace/text.h"

#include "base/clock.h"
#include "base/text.h"
#include "output/call_json.h"
#include "output/meaning.h"
#include "output/value.h"
#include "syscalls/decode.h"

/*
 * A call that takes longer is shown as it waits. With the capture's delay, that is within 100 ms.
 */
#define BLOCKED_AFTER (40 * MILLISECOND)

#define TIME_WIDTH 10
#define DURATION_WIDTH 6
#define NO_DURATION (~0ULL)

#define FAINT "\033[2m"
#define RED "\033[31m"
#define YELLOW "\033[33m"
#define MAGENTA "\033[35m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

struct trace_text {
	struct trace_text_options options;
	struct syscall_streams streams;
	struct symbolizer *symbolizer;
	struct buffer *out;

	struct call_pairs pairs;
	struct open_call *held; /* the latest entry, while nothing of it is printed */
	u64 wall_clock_offset;
	u64 origin; /* the time of the first event */

	/* "comm/tid " of the latest line. */
	struct buffer task;
	const char *task_comm;
	u32 task_tid;
};

struct trace_text *trace_text_new(const struct recording *recording, struct symbolizer *symbolizer,
				  const struct trace_text_options *options, struct buffer *out)
{
	return NEW(struct trace_text, *options, syscall_streams_find(recording), symbolizer, out,
		   {options->choice}, .wall_clock_offset = recording->wall_clock_offset);
}

void trace_text_free(struct trace_text *text)
{
	if (!text)
		return;
	call_pairs_deinit(&text->pairs);
	buffer_deinit(&text->task);
	free(text);
}

static inline void paint(struct trace_text *text, const char *colour)
{
	if (text->options.has_colour)
		buffer_add_text(text->out, colour);
}

/* Milliseconds to three places, at the right of WIDTH columns. */
static void add_milliseconds(struct buffer *out, u64 nanoseconds, bool is_negative, size_t width)
{
	u64 microseconds = nanoseconds / MICROSECOND, whole = microseconds / 1000;
	int whole_width = (int)(width - strlen(".000"));

	if (is_negative)
		buffer_printf(out, "%*.0f", whole_width, -(double)whole);
	else
		buffer_add_padded(out, whole, whole_width, ' ');
	buffer_add_char(out, '.');
	buffer_add_padded(out, microseconds % 1000, 3, '0');
}

static void add_wall_time(struct buffer *out, enum trace_clock clock, u64 time)
{
	struct tm day;

	if (clock == CLOCK_OF_DAY && localtime_r(&(time_t){(time_t)(time / SECOND)}, &day))
		buffer_printf(out, "%02d:%02d:%02d", day.tm_hour, day.tm_min, day.tm_sec);
	else
		buffer_add_unsigned(out, time / SECOND);
	buffer_add_char(out, '.');
	buffer_add_padded(out, time % SECOND / MICROSECOND, 6, '0');
}

static void add_times(struct trace_text *text, u64 time, u64 duration)
{
	struct buffer *out = text->out;

	paint(text, FAINT);
	if (text->options.clock)
		add_wall_time(out, text->options.clock, time + text->wall_clock_offset);
	else
		add_milliseconds(out, MAX(time, text->origin) - MIN(time, text->origin),
				 time < text->origin, TIME_WIDTH);
	if (duration == NO_DURATION) {
		buffer_add_text(out, " (         ): ");
	} else {
		buffer_add_text(out, " (");
		if (duration >= MILLISECOND)
			paint(text, PLAIN YELLOW);
		add_milliseconds(out, duration, false, DURATION_WIDTH);
		buffer_add_text(out, " ms");
		if (duration >= MILLISECOND)
			paint(text, PLAIN FAINT);
		buffer_add_text(out, "): ");
	}
	paint(text, PLAIN);
}

static void add_task(struct trace_text *text, const char *comm, u32 tid)
{
	if (!text->task.size || comm != text->task_comm || tid != text->task_tid) {
		text->task_comm = comm;
		text->task_tid = tid;
		text->task.size = 0;
		text_escape(&text->task, comm ?: "?", strlen(comm ?: "?"), '\0');
		buffer_add_char(&text->task, '/');
		buffer_add_signed(&text->task, (s32)tid);
		buffer_add_char(&text->task, ' ');
	}
	buffer_add(text->out, text->task.data, text->task.size);
}

static void begin_line(struct trace_text *text, const struct event *event, u64 time, u64 duration)
{
	add_times(text, time, duration);
	add_task(text, symbolizer_comm(text->symbolizer, event->pid, event->tid), event->tid);
}

static void add_user_stack(struct trace_text *text, struct buffer *out, const struct event *event)
{
	if (event->sample.user_frames.count)
		stack_add_text(out, call_stack(text->symbolizer, event, text->options.max_frames));
}

static void release_held(struct trace_text *text)
{
	struct open_call *entry = TAKE(text->held);

	if (!entry)
		return;
	add_times(text, entry->origin.time, NO_DURATION);
	add_task(text, entry->comm, entry->origin.tid);
	call_add_text(text->out, &entry->call);
	buffer_add_text(text->out, call_never_returns(&entry->call) ? " = ?\n" : " ...\n");
	buffer_add(text->out, entry->stack.data, entry->stack.size);
}

static void take_entry(struct trace_text *text, const struct event *event)
{
	if (text->held && text->held->origin.tid == event->tid)
		release_held(text);

	struct open_call *entry = call_pairs_enter(&text->pairs, event);

	if (!entry)
		return;
	add_user_stack(text, &entry->stack, event);
	if (entry->is_tentative)
		return;
	release_held(text);
	entry->comm = symbolizer_comm(text->symbolizer, event->pid, event->tid);
	text->held = entry;
	if (call_never_returns(&entry->call))
		release_held(text);
}

static void take_exit(struct trace_text *text, const struct event *event)
{
	struct open_call *entry;
	struct call call;
	u64 duration;

	if (!call_pairs_exit(&text->pairs, event, &call, &entry))
		return;
	if (!call_duration(&call, event, &duration))
		duration = NO_DURATION;

	bool is_prompt = entry && entry == text->held && duration < BLOCKED_AFTER;
	bool is_whole =
		is_prompt || (entry ? entry->is_tentative : call.record.flags & SYSCALL_WHOLE);

	if (is_prompt)
		text->held = NULL;
	release_held(text);
	begin_line(text, event, is_whole && call.record.start ? call.record.start : event->time,
		   duration);
	if (!is_whole)
		buffer_add_text(text->out, "... [continued]: ");
	call_add_text(text->out, &call);
	buffer_add_text(text->out, " = ");
	if (call_errno(&call))
		paint(text, RED);
	call_add_result_text(text->out, &call);
	if (call_errno(&call))
		paint(text, PLAIN);
	buffer_add_char(text->out, '\n');
	if (entry && entry->stack.size)
		buffer_add(text->out, entry->stack.data, entry->stack.size);
	else
		add_user_stack(text, text->out, event);
}

static void print_signal_or_end(struct trace_text *text, const struct event *event, bool is_signal)
{
	begin_line(text, event, event->time, NO_DURATION);
	paint(text, MAGENTA);
	buffer_add_text(text->out, is_signal ? "--- " : "+++ ");
	(is_signal ? signal_add_text : thread_end_add_text)(text->out, event->sample.raw);
	buffer_add_text(text->out, is_signal ? " ---" : " +++");
	paint(text, PLAIN);
	buffer_add_char(text->out, '\n');
	add_user_stack(text, text->out, event);
}

static void add_stream_name(struct buffer *out, const struct stream *stream)
{
	const char *name = text_after(stream->name, "bpf:") ?: stream->name;

	text_escape(out, name, strlen(name), '\0');
}

static void print_loss(struct trace_text *text, const struct event *event)
{
	struct buffer *out = text->out;

	add_times(text, event->time, NO_DURATION);
	paint(text, RED);
	buffer_printf(out, "LOST %llu event%s", event->lost, event->lost == 1 ? "" : "s");
	if (event->stream) {
		buffer_add_text(out, " of ");
		add_stream_name(out, event->stream);
	}
	if (event->cpu != NO_TASK)
		buffer_printf(out, " on CPU %u", event->cpu);
	paint(text, PLAIN);
	buffer_add_char(out, '\n');
}

/* A probe's first fields are its address, and for a return the caller's: `(address <- caller)`. */
static void add_fields(struct buffer *out, const struct format *format, struct bytes raw)
{
	struct format rest = *format;

	for (; rest.fields.count && text_after(rest.fields.items->name, "__probe_");
	     rest.fields.items++, rest.fields.count--) {
		buffer_add_text(out, rest.fields.count == format->fields.count ? " (" : " <- ");
		buffer_add_hex(out, field_number(rest.fields.items, raw, 0));
	}
	if (rest.fields.count < format->fields.count)
		buffer_add_char(out, ')');
	if (rest.fields.count) {
		buffer_add_char(out, ' ');
		fields_add_text(out, &rest, raw);
	}
}

static void print_sample(struct trace_text *text, const struct event *event)
{
	const struct sample *sample = &event->sample;
	bool has_frames = sample->kernel_frames.count || sample->user_frames.count;
	struct stack stack = {};

	if (has_frames || !event->stream->format)
		stack = symbolizer_stack(text->symbolizer, event);
	begin_line(text, event, event->time, NO_DURATION);
	paint(text, CYAN);
	add_stream_name(text->out, event->stream);
	buffer_add_char(text->out, ':');
	paint(text, PLAIN);
	if (event->stream->format) {
		add_fields(text->out, event->stream->format, sample->raw);
	} else if (stack.count) {
		buffer_add_char(text->out, ' ');
		frame_add_text(text->out, stack.frames[0]);
	}
	buffer_add_char(text->out, '\n');
	if (event->stream->format)
		fields_add_bars(text->out, event->stream->format, sample->raw);
	stack.count = has_frames ? MIN(stack.count, text->options.max_frames) : 0;
	stack_add_text(text->out, stack);
}

static void forget_thread(struct trace_text *text, u32 tid)
{
	if (text->held && text->held->origin.tid == tid)
		release_held(text);
	call_pairs_forget(&text->pairs, tid);
}

void trace_text_event(struct trace_text *text, const struct event *event)
{
	enum syscall_stream kind = syscall_stream_of(&text->streams, event);

	text->origin = text->origin ?: event->time;
	if (kind == SYSCALL_STREAM_ENTRY) {
		take_entry(text, event);
	} else if (kind == SYSCALL_STREAM_EXIT) {
		take_exit(text, event);
	} else if (kind != SYSCALL_STREAM_NONE) {
		release_held(text);
		print_signal_or_end(text, event, kind == SYSCALL_STREAM_SIGNAL);
	} else if (event->kind == EVENT_EXIT) {
		forget_thread(text, event->tid);
	} else if (event->kind == EVENT_LOST) {
		release_held(text);
		print_loss(text, event);
	} else if (event->kind == EVENT_SAMPLE && !text_is(event->stream->name, LOST_STREAM)) {
		release_held(text);
		print_sample(text, event);
	}
}

void trace_text_advance(struct trace_text *text, u64 time)
{
	if (text->held && time - MIN(time, text->held->origin.time) >= BLOCKED_AFTER)
		release_held(text);
}
