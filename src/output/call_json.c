#include "output/call_json.h"

#include "syscalls/decode.h"

struct call_json {
	struct syscall_streams streams;
	struct symbolizer *symbolizer;
	size_t max_frames;
	struct call_pairs pairs;
	u64 time; /* of the latest event */
};

struct call_json *call_json_new(const struct recording *recording, struct symbolizer *symbolizer,
				size_t max_frames, const struct call_choice *choice)
{
	return NEW(struct call_json, syscall_streams_find(recording), symbolizer, max_frames,
		   {choice});
}

void call_json_free(struct call_json *printer)
{
	if (printer)
		call_pairs_deinit(&printer->pairs);
	free(printer);
}

struct stack call_stack(struct symbolizer *symbolizer, const struct event *event, size_t max_frames)
{
	if (!event->sample.user_frames.count)
		return (struct stack){};

	struct event in_user_space = *event;

	in_user_space.sample.kernel_frames.count = 0;

	struct stack stack = symbolizer_stack(symbolizer, &in_user_space);

	stack.count = MIN(stack.count, max_frames);
	return stack;
}

static void quote(struct buffer *out, const char *text, size_t size)
{
	json_text(&(struct json){out}, NULL, text, size);
}

static void begin_line(struct call_json *printer, struct json *json, const struct event *event,
		       const char *name)
{
	json_begin_object(json, NULL);
	event_add_origin_json(json, printer->symbolizer, event);
	json_string(json, "event", name);
	json_unsigned(json, "period", 1);
}

/* The stack is ENTRY's, which may be NULL, or else EVENT's. */
static void end_line(struct call_json *printer, struct json *json, const struct event *event,
		     const struct open_call *entry)
{
	if (entry && entry->stack.size)
		buffer_add(json_value(json, NULL), entry->stack.data, entry->stack.size);
	else
		stack_add_json(json, call_stack(printer->symbolizer, event, printer->max_frames));
	json_end_object(json);
	json_end_line(json);
}

static void print_call(struct call_json *printer, struct json *json, const struct event *event,
		       const struct call *call, const struct open_call *entry)
{
	u64 duration;

	begin_line(printer, json, event, "syscall");
	json_begin_object(json, "fields");
	call_add_json(json_value(json, NULL), quote, call);
	if (call->record.start)
		json_unsigned(json, "start_ns", call->record.start);
	else
		json_null(json, "start_ns");
	if (call_duration(call, event, &duration))
		json_unsigned(json, "duration_ns", duration);
	else
		json_null(json, "duration_ns");
	json_end_object(json);
	end_line(printer, json, event, entry);
}

/* For a call whose exit will not come. ENTRY may be NULL. */
static void give_up(struct call_json *printer, struct json *json, struct open_call *entry)
{
	if (!entry)
		return;
	entry->is_open = false;
	entry->origin.time = printer->time;
	if (!entry->is_tentative)
		print_call(printer, json, &entry->origin, &entry->call, entry);
}

static void take_entry(struct call_json *printer, struct json *json, const struct event *event)
{
	give_up(printer, json, call_pairs_find(&printer->pairs, event->tid));

	struct open_call *entry = call_pairs_enter(&printer->pairs, event);

	if (entry && event->sample.user_frames.count)
		stack_add_json(&(struct json){&entry->stack},
			       call_stack(printer->symbolizer, event, printer->max_frames));
	if (entry && call_never_returns(&entry->call))
		give_up(printer, json, entry);
}

static void take_exit(struct call_json *printer, struct json *json, const struct event *event)
{
	struct open_call *entry;
	struct call call;
	bool is_wanted = call_pairs_exit(&printer->pairs, event, &call, &entry);

	give_up(printer, json, call_pairs_find(&printer->pairs, event->tid));
	if (is_wanted)
		print_call(printer, json, event, &call, entry);
}

bool call_json_take(struct call_json *printer, struct json *json, const struct event *event)
{
	enum syscall_stream kind = syscall_stream_of(&printer->streams, event);

	printer->time = MAX(printer->time, event->time);
	if (kind == SYSCALL_STREAM_THREAD_END || event->kind == EVENT_EXIT) {
		give_up(printer, json, call_pairs_find(&printer->pairs, event->tid));
		call_pairs_forget(&printer->pairs, event->tid);
	}
	if (kind == SYSCALL_STREAM_ENTRY) {
		take_entry(printer, json, event);
	} else if (kind == SYSCALL_STREAM_EXIT) {
		take_exit(printer, json, event);
	} else if (kind != SYSCALL_STREAM_NONE) {
		begin_line(printer, json, event, event->stream->name);
		(kind == SYSCALL_STREAM_SIGNAL ? signal_add_json : thread_end_add_json)(
			json_value(json, "fields"), event->sample.raw);
		end_line(printer, json, event, NULL);
	}
	return kind != SYSCALL_STREAM_NONE;
}

void call_json_end(struct call_json *printer, struct json *json)
{
	table_each(slot, &printer->pairs.by_thread)
		give_up(printer, json, call_pairs_find(&printer->pairs, slot->key));
}
