#include "event/window.h"

#include "base/cursor.h"

#include <linux/perf_event.h>

static const char *const stream_names[STREAM_OTHER][GROUP_COUNT] = {
	[STREAM_WINDOW] = {"weir:window", "weir:baseline_window"},
	[STREAM_SAMPLES] = {NULL, "weir:baseline"},
	[STREAM_BLOCKED] = {"offcpu-time", "weir:baseline_offcpu"},
	[STREAM_WAKEUP] = {"weir:wakeup", "weir:baseline_wakeup"},
	[STREAM_RUNNABLE] = {"weir:runnable", "weir:baseline_runnable"},
	[STREAM_SHARED] = {"weir:shared"},
	[STREAM_TRIGGER] = {"weir:trigger"},
};

static const char *const keyings[] = {"thread", "global", "value", NULL};
static const char *const endings[] = {"end", "replaced", "exit", "limit", "run_over", NULL};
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

#define FIELD(type, member, ...)                              \
	(&(struct field){.name = #member,                     \
			 .offset = offsetof(type, member),    \
			 .size = sizeof(((type *)0)->member), \
			 __VA_ARGS__})

static void add_enum(struct format *format, const struct field *field, const char *const *names)
{
	struct field *added = format_add(format, field);

	added->kind = FIELD_ENUM;
	for (s64 value = 0; names[value]; value++)
		vector_push(&added->enumerators, {xstrdup(names[value]), value});
}

static void add_window_fields(struct format *format, enum label_type label_type)
{
	struct field label =
		*FIELD(struct raw_window, label, .is_signed = label_type == LABEL_SIGNED);

	if (label_type == LABEL_STRING) {
		label.kind = FIELD_STRING;
		label.place = FIELD_DATA_LOC;
		label.size = sizeof(u32);
	}
	format_add(format, FIELD(struct raw_window, id));
	format_add(format,
		   FIELD(struct raw_window, name, .kind = FIELD_STRING, .place = FIELD_DATA_LOC));
	format_add(format, FIELD(struct raw_window, key));
	format_add(format, &label);
	format_add(format, FIELD(struct raw_window, start_ns));
	format_add(format, FIELD(struct raw_window, duration_ns));
	format_add(format, FIELD(struct raw_window, complete, .kind = FIELD_BOOL));
	add_enum(format, FIELD(struct raw_window, ended_by), endings);
	add_enum(format, FIELD(struct raw_window, keyed_by), keyings);
	format_add(format, FIELD(struct raw_window, end_tid));
}

struct format *window_stream_format(enum window_stream which, enum label_type label_type)
{
	if (which == STREAM_SAMPLES || which == STREAM_BLOCKED || which == STREAM_SHARED)
		return NULL;

	struct format *format = format_new();

	if (which == STREAM_WINDOW) {
		add_window_fields(format, label_type);
	} else if (which == STREAM_WAKEUP) {
		format_add(format, FIELD(struct raw_wakeup, sleeper));
		add_enum(format, FIELD(struct raw_wakeup, by), causes);
		format_add(format, FIELD(struct raw_wakeup, interrupt, .kind = FIELD_STRING));
	} else if (which == STREAM_RUNNABLE) {
		add_enum(format, FIELD(struct raw_cause, held_by), causes);
		format_add(format, FIELD(struct raw_cause, holder_pid));
		format_add(format, FIELD(struct raw_cause, holder_tid));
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

/* Of the streams that are neither tracepoints nor weir's own, the first of time, or else the first.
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

static struct bytes contents_of(const struct buffer *scratch)
{
	return (struct bytes){(const u8 *)scratch->data, scratch->size};
}

/* Starts raw data with SIZE zeroes, padding included. */
static void *start_raw(struct buffer *scratch, size_t size)
{
	scratch->size = 0;
	buffer_fill(scratch, 0, size);
	return scratch->data;
}

struct bytes window_encode(const struct window *window, struct buffer *scratch)
{
	struct raw_window *raw = start_raw(scratch, sizeof(*raw));
	u32 name_size = window->name.size + 1;

	raw->id = window->id;
	raw->key = window->key;
	raw->start_ns = window->start;
	raw->duration_ns = window->duration;
	raw->name = name_size << 16 | sizeof(*raw);
	raw->complete = window->ending == ENDED_COMPLETE;
	raw->ended_by = window->ending;
	raw->keyed_by = window->keying;
	raw->end_tid = window->end_tid;
	raw->label = window->label_type == LABEL_STRING
			     ? (window->label.size + 1) << 16 | (sizeof(*raw) + name_size)
			     : window->label_number;
	buffer_add(scratch, window->name.data, window->name.size);
	buffer_add_char(scratch, 0);
	if (window->label_type == LABEL_STRING) {
		buffer_add(scratch, window->label.data, window->label.size);
		buffer_add_char(scratch, 0);
	}
	return contents_of(scratch);
}

struct bytes wakeup_encode(const struct wakeup *wakeup, struct buffer *scratch)
{
	struct raw_wakeup *raw = start_raw(scratch, sizeof(*raw));

	raw->sleeper = wakeup->sleeper;
	raw->by = wakeup->by;
	memcpy(raw->interrupt, wakeup->interrupt,
	       strnlen(wakeup->interrupt, INTERRUPT_NAME_SIZE - 1));
	return contents_of(scratch);
}

struct bytes cause_encode(const struct cause *cause, struct buffer *scratch)
{
	struct raw_cause *raw = start_raw(scratch, sizeof(*raw));

	raw->held_by = cause->kind;
	raw->holder_pid = cause->pid;
	raw->holder_tid = cause->tid;
	return contents_of(scratch);
}

struct bytes trigger_encode(const char *name, struct buffer *scratch)
{
	char *raw = start_raw(scratch, FORMAT_PREFIX + TRIGGER_NAME_SIZE);

	memcpy(raw + FORMAT_PREFIX, name, strnlen(name, TRIGGER_NAME_SIZE - 1));
	return contents_of(scratch);
}

/* The padding of a struct may be missing from the raw data, so what is there is taken. */
static void read_raw(const struct event *event, void *raw, size_t size)
{
	struct cursor cursor = cursor_over(event->sample.raw.data, event->sample.raw.size);

	memset(raw, 0, size);
	if (cursor.left)
		cursor_copy(&cursor, raw, MIN(size, cursor.left));
}

static struct bytes string_at(const struct event *event, u32 offset)
{
	return field_string(&(struct field){.place = FIELD_DATA_LOC, .offset = offset},
			    event->sample.raw);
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

	read_raw(event, &raw, sizeof(raw));

	struct window window = {
		.id = raw.id,
		.key = raw.key,
		.end_tid = raw.end_tid,
		.start = raw.start_ns,
		.duration = MIN(raw.duration_ns, ~raw.start_ns),
		.keying = MIN(raw.keyed_by, KEYED_BY_VALUE),
		.ending = MIN(raw.ended_by, ENDING_COUNT - 1),
		.name = string_at(event, offsetof(struct raw_window, name)),
		.label_type = format ? label_type_of(format) : LABEL_STRING,
	};

	if (window.label_type == LABEL_STRING)
		window.label = string_at(event, offsetof(struct raw_window, label));
	else
		window.label_number = raw.label;
	return window;
}

struct wakeup wakeup_decode(const struct event *event)
{
	struct raw_wakeup raw;

	read_raw(event, &raw, sizeof(raw));

	struct wakeup wakeup = {.by = MIN(raw.by, CAUSE_INTERRUPT), .sleeper = raw.sleeper};

	memcpy(wakeup.interrupt, raw.interrupt, INTERRUPT_NAME_SIZE - 1);
	return wakeup;
}

struct cause cause_decode(const struct event *event)
{
	struct raw_cause raw;

	read_raw(event, &raw, sizeof(raw));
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
