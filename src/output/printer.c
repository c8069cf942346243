#include "output/printer.h"

#include "base/ascii.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/value.h"
#include "symbols/tasks.h"
#include "syscalls/decode.h"

#define COMM_WIDTH 16
#define IDS_WIDTH 15
#define RECENT_BITS 12

struct frame_line {
	struct frame frame;
	struct buffer text;
};

struct sample_printer {
	struct symbolizer *symbolizer;
	struct syscall_streams calls;
	size_t max_frames;
	struct frame_line recent[1 << RECENT_BITS];
};

/* Without a call chain, the ip stands for the function that a profile counts it in. */
static struct stack sample_stack(struct symbolizer *symbolizer, const struct event *event,
				 size_t max_frames)
{
	struct stack stack = max_frames ? symbolizer_stack(symbolizer, event) : (struct stack){};
	bool has_chain = event->sample.kernel_frames.count || event->sample.user_frames.count;

	if (!has_chain && stack.count)
		return (struct stack){stack.frames + stack.count - 1, 1};
	return (struct stack){stack.frames, MIN(stack.count, max_frames)};
}

static void add_id_json(struct json *json, const char *key, u32 id)
{
	json_signed(json, key, (s32)id);
}

void event_add_origin_json(struct json *json, struct symbolizer *symbolizer,
			   const struct event *event)
{
	json_unsigned(json, "time_ns", event->time);
	add_id_json(json, "cpu", event->cpu);
	add_id_json(json, "pid", event->pid);
	add_id_json(json, "tid", event->tid);
	json_string(json, "comm", symbolizer_comm(symbolizer, event->pid, event->tid));
}

void stack_add_json(struct json *json, struct stack stack)
{
	json_begin_array(json, "stack");
	for (size_t i = 0; i < stack.count; i++) {
		const struct frame *frame = stack.frames[i];

		json_begin_object(json, NULL);
		json_address(json, "address", frame->address);
		json_string(json, "symbol", frame->symbol);
		json_string(json, "object", frame->object);
		if (frame->is_inlined)
			json_bool(json, "inlined", true);
		if (frame->language) {
			json_string(json, "language", frame->language);
			json_string(json, "file", frame->file);
		}
		if (frame->source)
			json_string(json, "source", frame->source);
		if (frame->source || frame->language)
			json_unsigned(json, "line", frame->line);
		json_end_object(json);
	}
	json_end_array(json);
}

void sample_add_json(struct json *json, struct symbolizer *symbolizer, const struct event *event,
		     size_t max_frames)
{
	json_begin_object(json, NULL);
	event_add_origin_json(json, symbolizer, event);
	json_string(json, "event", event->stream->name);
	json_unsigned(json, "period", event->sample.period);
	fields_add_json(json, "fields", event->stream->format, event->sample.raw);
	stack_add_json(json, sample_stack(symbolizer, event, max_frames));
	json_end_object(json);
	json_end_line(json);
}

static void add_name(struct buffer *out, const char *name)
{
	name = name ?: "[unknown]";

	size_t size = strlen(name), plain = ascii_plain_length(name, size);

	buffer_add(out, name, plain);
	text_escape(out, name + plain, size - plain, '\0');
}

/* Widens what was appended since START to WIDTH, by spaces in front of it. */
static void align_right(struct buffer *out, size_t start, size_t width)
{
	size_t length = out->size - start;

	if (length >= width)
		return;
	buffer_fill(out, ' ', width - length);
	memmove(out->data + out->size - length, out->data + start, length);
	memset(out->data + start, ' ', width - length);
}

/* With no address there is no offset, and the line stands where a native frame has its object. */
static void add_typed_place(struct buffer *out, const struct frame *frame)
{
	buffer_add_text(out, " (");
	add_name(out, frame->object);
	if (frame->line) {
		buffer_add_char(out, ':');
		buffer_add_unsigned(out, frame->line);
	}
	buffer_add_char(out, ')');
}

void frame_add_text(struct buffer *out, const struct frame *frame)
{
	add_name(out, frame->symbol);
	if (frame->is_typed) {
		add_typed_place(out, frame);
		return;
	}
	if (frame->symbol && !frame->is_inlined) {
		buffer_add_text(out, "+0x");
		buffer_add_hex(out, frame->offset);
	}
	buffer_add_text(out, " (");
	add_name(out, frame->is_inlined ? "inlined" : frame->object);
	buffer_add_char(out, ')');
	if (frame->source) {
		buffer_add_char(out, ' ');
		add_name(out, frame->source);
		buffer_add_char(out, ':');
		buffer_add_unsigned(out, frame->line);
	}
}

static void add_place(struct buffer *out, const struct frame *frame, size_t address_width)
{
	size_t start = out->size;

	buffer_add_hex(out, frame->address);
	align_right(out, start, address_width);
	buffer_add_char(out, ' ');
	frame_add_text(out, frame);
}

void stack_add_text(struct buffer *out, struct stack stack)
{
	for (size_t i = 0; i < stack.count; i++) {
		buffer_add_char(out, '\t');
		add_place(out, stack.frames[i], 16);
		buffer_add_char(out, '\n');
	}
}

static void add_origin_text(struct buffer *out, struct symbolizer *symbolizer,
			    const struct event *event, size_t comm_width)
{
	size_t start = out->size;

	add_name(out, symbolizer_comm(symbolizer, event->pid, event->tid));
	align_right(out, start, comm_width);
	buffer_add_char(out, ' ');
	start = out->size;
	buffer_add_signed(out, (s32)event->pid);
	buffer_add_char(out, '/');
	buffer_add_signed(out, (s32)event->tid);
	align_right(out, start, IDS_WIDTH);
	if (event->cpu != NO_TASK) {
		buffer_add_text(out, " [");
		buffer_add_padded(out, event->cpu, 3, '0');
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, ' ');
	buffer_add_unsigned(out, event->time / SECOND);
	buffer_add_char(out, '.');
	buffer_add_padded(out, event->time % SECOND, 9, '0');
	buffer_add_text(out, ": ");
}

struct sample_printer *sample_printer_new(const struct recording *recording,
					  struct symbolizer *symbolizer, size_t max_frames)
{
	struct sample_printer *printer = xcalloc(1, sizeof(*printer));

	printer->symbolizer = symbolizer;
	printer->calls = syscall_streams_find(recording);
	printer->max_frames = max_frames;
	return printer;
}

void sample_printer_free(struct sample_printer *printer)
{
	for (size_t i = 0; printer && i < ARRAY_SIZE(printer->recent); i++)
		buffer_deinit(&printer->recent[i].text);
	free(printer);
}

/* A frame's strings never change, so equal bytes make an equal line. */
static void add_recent_line(struct buffer *out, struct sample_printer *printer,
			    const struct frame *frame)
{
	u64 hash = address_hash(frame->address + frame->line, (uintptr_t)frame->symbol);
	struct frame_line *line = &printer->recent[hash >> (64 - RECENT_BITS)];

	if (unlikely(!line->text.size ||
		     memcmp((const u8 *)&line->frame, (const u8 *)frame, sizeof(*frame)) != 0)) {
		memcpy(&line->frame, frame, sizeof(*frame));
		line->text.size = 0;
		stack_add_text(&line->text, (struct stack){&frame, 1});
	}
	buffer_add(out, line->text.data, line->text.size);
}

/* The shape is perf script's, so that what folds or filters its output takes this too. */
void sample_add_text(struct buffer *out, struct sample_printer *printer, const struct event *event)
{
	struct symbolizer *symbolizer = printer->symbolizer;
	const struct stream *stream = event->stream;
	bool shows_chain = stream->has_stacks && printer->max_frames;

	add_origin_text(out, symbolizer, event, shows_chain ? 0 : COMM_WIDTH);
	if (!stream->format || event->sample.period > 1) {
		buffer_add_unsigned(out, event->sample.period);
		buffer_add_char(out, ' ');
	}
	add_name(out, stream->name);
	buffer_add_char(out, ':');
	if (stream->format && stream->format->fields.count) {
		buffer_add_char(out, ' ');
		if (!syscall_sample_add_text(out, &printer->calls, event))
			fields_add_text(out, stream->format, event->sample.raw);
	} else if (!shows_chain && event->sample.ip) {
		buffer_add_char(out, ' ');
		add_place(out, symbolizer_address(symbolizer, event->pid, event->sample.ip), 0);
	}
	buffer_add_char(out, '\n');
	if (shows_chain) {
		struct stack stack = sample_stack(symbolizer, event, printer->max_frames);

		for (size_t i = 0; i < stack.count; i++)
			add_recent_line(out, printer, stack.frames[i]);
		buffer_add_char(out, '\n');
	}
}
