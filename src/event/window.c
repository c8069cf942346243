#include "event/window.h"

#include "event/note.h"
#include "event/raw.h"
#include "event/socket_wait.h"

#include <linux/perf_event.h>

static const char *const stream_names[STREAM_OTHER][GROUP_COUNT] = {
	[STREAM_WINDOW] = {"weir:window", "weir:baseline_window"},
	[STREAM_SAMPLES] = {NULL, "weir:baseline"},
	[STREAM_BLOCKED] = {"offcpu-time", "weir:baseline_offcpu"},
	[STREAM_WAKEUP] = {"weir:wakeup", "weir:baseline_wakeup"},
	[STREAM_RUNNABLE] = {"weir:runnable", "weir:baseline_runnable"},
	[STREAM_SHARED] = {"weir:shared"},
	[STREAM_TRIGGER] = {"weir:trigger"},
	[STREAM_NOTE] = {"weir:note"},
	[STREAM_SOCKET] = {"weir:socket_wait"},
};

static const char *const keyings[] = {"thread", "global", "value", NULL};
static const char *const endings[] = {"end",	  "replaced", "exit", "limit",
				      "run_over", "close",    NULL};
static const char *const bindings[] = {"thread", "goroutine", "connection", NULL};
static const char *const causes[] = {"task", "outside", "interrupt", "idle", NULL};

struct raw_window {
	u8 prefix[FORMAT_PREFIX];
	u64 id;
	u64 key;
	u64 start_ns;
	u64 duration_ns;
	u32 name;
	u8 complete;
	u8 ended_by;
	u8 keyed_by;
	u64 label; /* a number, or in its first half a locator */
	u32 end_tid;
	/* Only some formats have the rest. */
	u32 function;
	u8 bound_to;
	u16 port;
	u32 protocol;
	u32 peer;
	u32 traceparent;
	u64 queued_ns;
	u64 after_ns;
	u64 overtaken_ns;
	u64 turned_ns;
};

struct raw_wakeup {
	u8 prefix[FORMAT_PREFIX];
	u32 sleeper;
	u32 by;
	char interrupt[INTERRUPT_NAME_SIZE];
};

struct raw_cause {
	u8 prefix[FORMAT_PREFIX];
	u32 held_by;
	u32 holder_pid;
	u32 holder_tid;
};

static void add_window_fields(struct format *format, enum label_type label_type)
{
	struct field label =
		*RAW_FIELD(struct raw_window, label, .is_signed = label_type == LABEL_SIGNED);

	if (label_type == LABEL_STRING) {
		label.kind = FIELD_STRING;
		label.place = FIELD_DATA_LOC;
		label.size = sizeof(u32);
	}
	format_add(format, RAW_FIELD(struct raw_window, id));
	format_add(format, RAW_STRING(struct raw_window, name));
	format_add(format, RAW_FIELD(struct raw_window, key));
	format_add(format, &label);
	format_add(format, RAW_FIELD(struct raw_window, start_ns));
	format_add(format, RAW_FIELD(struct raw_window, duration_ns));
	format_add(format, RAW_FIELD(struct raw_window, complete, .kind = FIELD_BOOL));
	raw_add_enum(format, RAW_FIELD(struct raw_window, ended_by), endings);
	raw_add_enum(format, RAW_FIELD(struct raw_window, keyed_by), keyings);
	format_add(format, RAW_FIELD(struct raw_window, end_tid));
}

void window_format_add_binding(struct format *format)
{
	raw_add_enum(format, RAW_FIELD(struct raw_window, bound_to), bindings);
	format_add(format, RAW_STRING(struct raw_window, function));
}

void window_format_add_request(struct format *format)
{
	window_format_add_binding(format);
	format_add(format, RAW_FIELD(struct raw_window, queued_ns));
	format_add(format, RAW_STRING(struct raw_window, protocol));
	format_add(format, RAW_FIELD(struct raw_window, port));
	format_add(format, RAW_STRING(struct raw_window, peer));
	format_add(format, RAW_STRING(struct raw_window, traceparent));
	format_add(format, RAW_FIELD(struct raw_window, after_ns));
	format_add(format, RAW_FIELD(struct raw_window, overtaken_ns));
	format_add(format, RAW_FIELD(struct raw_window, turned_ns));
}

struct format *window_stream_format(enum window_stream which, enum label_type label_type)
{
	if (which == STREAM_NOTE)
		return note_format();
	if (which == STREAM_SOCKET)
		return socket_wait_format();
	if (which == STREAM_SAMPLES || which == STREAM_BLOCKED || which == STREAM_SHARED)
		return NULL;

	struct format *format = format_new();

	if (which == STREAM_WINDOW) {
		add_window_fields(format, label_type);
	} else if (which == STREAM_WAKEUP) {
		format_add(format, RAW_FIELD(struct raw_wakeup, sleeper));
		raw_add_enum(format, RAW_FIELD(struct raw_wakeup, by), causes);
		format_add(format, RAW_FIELD(struct raw_wakeup, interrupt, .kind = FIELD_STRING));
	} else if (which == STREAM_RUNNABLE) {
		raw_add_enum(format, RAW_FIELD(struct raw_cause, held_by), causes);
		format_add(format, RAW_FIELD(struct raw_cause, holder_pid));
		format_add(format, RAW_FIELD(struct raw_cause, holder_tid));
	} else {
		format_append(format, &(struct field){.name = "name",
						      .kind = FIELD_STRING,
						      .size = TRIGGER_NAME_SIZE});
	}
	return format;
}

const char *window_stream_name(enum window_stream which, enum window_group group)
{
	return stream_names[which][group];
}

bool stream_follows_cpu_time(const struct stream *stream)
{
	if (stream->type == PERF_TYPE_HARDWARE)
		return (u32)stream->config == PERF_COUNT_HW_CPU_CYCLES;
	return stream->type == PERF_TYPE_SOFTWARE && (stream->config == PERF_COUNT_SW_CPU_CLOCK ||
						      stream->config == PERF_COUNT_SW_TASK_CLOCK);
}

/*
 * Of the streams that are neither tracepoints nor weir's own, the first of time, or else the first.
 */
static const struct stream *main_sampler(const struct recording *recording)
{
	const struct stream *first = NULL;

	vector_each(each, &recording->streams) {
		const struct stream *stream = *each;

		if (stream->format || stream->is_internal ||
		    (stream->type == PERF_TYPE_SOFTWARE &&
		     stream->config == PERF_COUNT_SW_BPF_OUTPUT))
			continue;
		if (stream_follows_cpu_time(stream))
			return stream;
		first = first ?: stream;
	}
	return first;
}

struct stream *window_stream_declare(struct recording *recording, enum window_stream which,
				     enum window_group group, enum label_type label_type)
{
	const struct stream *sampler = main_sampler(recording);
	struct stream *stream = recording_add_stream(recording, stream_names[which][group],
						     window_stream_format(which, label_type));

	/* As perf declares its own offcpu-time. */
	if (!stream->format) {
		stream->type = PERF_TYPE_SOFTWARE;
		stream->config = PERF_COUNT_SW_BPF_OUTPUT;
	}
	if (which == STREAM_SAMPLES && sampler) {
		stream->frequency = sampler->frequency;
		stream->period = sampler->period;
		stream->has_stacks = sampler->has_stacks;
	}
	return stream;
}

void window_streams_find(struct window_streams *streams, const struct recording *recording)
{
	for (size_t which = 0; which < STREAM_OTHER; which++)
		for (size_t group = 0; group < GROUP_COUNT; group++) {
			const char *name = stream_names[which][group];

			streams->of[which][group] =
				name ? recording_find_stream(recording, name) : NULL;
		}
	streams->of[STREAM_SAMPLES][GROUP_SLOW] = main_sampler(recording);
}

enum window_stream window_streams_identify(const struct window_streams *streams,
					   const struct stream *stream, enum window_group *group)
{
	for (enum window_stream which = 0; stream && which < STREAM_OTHER; which++)
		for (*group = 0; *group < GROUP_COUNT; ++*group)
			if (streams->of[which][*group] == stream)
				return which;
	*group = GROUP_SLOW;
	return STREAM_OTHER;
}

struct bytes window_encode(const struct window *window, struct buffer *scratch)
{
	struct raw_window *raw = raw_start(scratch, sizeof(*raw));
	const struct window_request_facts *request = &window->request;

	raw->id = window->id;
	raw->key = window->key;
	raw->start_ns = window->start;
	raw->duration_ns = window->duration;
	raw->complete = window->ending == ENDED_COMPLETE;
	raw->ended_by = window->ending;
	raw->keyed_by = window->keying;
	raw->end_tid = window->end_tid;
	raw->label = window->label_type == LABEL_STRING ? 0 : window->label_number;
	raw->bound_to = window->binding;
	raw->port = request->port;
	raw->queued_ns = request->queued;
	raw->after_ns = request->after;
	raw->overtaken_ns = request->overtaken;
	raw->turned_ns = request->turned;
	raw_add_string(scratch, offsetof(struct raw_window, name), window->name);
	if (window->label_type == LABEL_STRING)
		raw_add_string(scratch, offsetof(struct raw_window, label), window->label);
	raw_add_string(scratch, offsetof(struct raw_window, function), window->function);
	raw_add_string(scratch, offsetof(struct raw_window, protocol), request->protocol);
	raw_add_string(scratch, offsetof(struct raw_window, peer), request->peer);
	raw_add_string(scratch, offsetof(struct raw_window, traceparent), request->traceparent);
	return raw_contents(scratch);
}

struct bytes wakeup_encode(const struct wakeup *wakeup, struct buffer *scratch)
{
	struct raw_wakeup *raw = raw_start(scratch, sizeof(*raw));

	raw->sleeper = wakeup->sleeper;
	raw->by = wakeup->by;
	memcpy(raw->interrupt, wakeup->interrupt,
	       strnlen(wakeup->interrupt, INTERRUPT_NAME_SIZE - 1));
	return raw_contents(scratch);
}

struct bytes cause_encode(const struct cause *cause, struct buffer *scratch)
{
	struct raw_cause *raw = raw_start(scratch, sizeof(*raw));

	raw->held_by = cause->kind;
	raw->holder_pid = cause->pid;
	raw->holder_tid = cause->tid;
	return raw_contents(scratch);
}

struct bytes trigger_encode(const char *name, struct buffer *scratch)
{
	char *raw = raw_start(scratch, FORMAT_PREFIX + TRIGGER_NAME_SIZE);

	memcpy(raw + FORMAT_PREFIX, name, strnlen(name, TRIGGER_NAME_SIZE - 1));
	return raw_contents(scratch);
}

static enum label_type label_type_of(const struct format *format)
{
	vector_each(field, &format->fields)
		if (field->offset == offsetof(struct raw_window, label) &&
		    field->place == FIELD_INLINE)
			return field->is_signed ? LABEL_SIGNED : LABEL_UNSIGNED;
	return LABEL_STRING;
}

struct window window_decode(const struct event *event)
{
	const struct format *format = event->stream->format;
	struct raw_window raw;

	raw_read(event, &raw, sizeof(raw));

	struct window window = {
		.id = raw.id,
		.key = raw.key,
		.end_tid = raw.end_tid,
		.start = raw.start_ns,
		.duration = MIN(raw.duration_ns, ~raw.start_ns),
		.keying = MIN(raw.keyed_by, KEYED_BY_VALUE),
		.ending = MIN(raw.ended_by, ENDING_COUNT - 1),
		.name = raw_string(event, raw.name),
		.label_type = format ? label_type_of(format) : LABEL_STRING,
		.binding = MIN(raw.bound_to, BOUND_TO_CONNECTION),
		.function = raw_string(event, raw.function),
		.request = {MIN(raw.queued_ns, raw.duration_ns), raw.after_ns, raw.overtaken_ns,
			    raw.turned_ns, raw.port, raw_string(event, raw.protocol),
			    raw_string(event, raw.peer), raw_string(event, raw.traceparent)},
	};

	if (window.label_type == LABEL_STRING)
		window.label = raw_string(event, raw.label);
	else
		window.label_number = raw.label;
	return window;
}

struct wakeup wakeup_decode(const struct event *event)
{
	struct raw_wakeup raw;

	raw_read(event, &raw, sizeof(raw));

	struct wakeup wakeup = {.by = MIN(raw.by, CAUSE_INTERRUPT), .sleeper = raw.sleeper};

	memcpy(wakeup.interrupt, raw.interrupt, INTERRUPT_NAME_SIZE - 1);
	return wakeup;
}

struct cause cause_decode(const struct event *event)
{
	struct raw_cause raw;

	raw_read(event, &raw, sizeof(raw));
	return (struct cause){MIN(raw.held_by, CAUSE_IDLE), raw.holder_pid, raw.holder_tid};
}

void window_set_total(struct recording *recording, const char *name, const char *what, u64 value)
{
	AUTO_FREE char *total = xasprintf("%s %s", what, name);

	recording_set_total(recording, total, value);
}

u64 window_total(const struct recording *recording, const char *name, const char *what)
{
	AUTO_FREE char *total = xasprintf("%s %s", what, name);

	return recording_total(recording, total);
}
