/*
 * Writes the Trace Event Format, which Perfetto and Chromium open. On each thread a window is a
 * slice, with a flame chart of its samples and waits below it; a record is an instant, and a
 * wake-up an arrow. Slices on a thread must nest, so a window that overlaps another gets a track of
 * its own. So does the path of a slow one, with a slice for each mechanism on the way.
 */
#include "analysis/segments.h"
#include "analysis/spans.h"
#include "output/export/export.h"
#include "output/report/story.h"
#include "output/value.h"
#include "syscalls/decode.h"

/*
 * Viewers read times as floating-point microseconds, and drop a slice that rounding lets stick out
 * of its parent. So each level of a flame chart is this many nanoseconds shorter at both ends.
 */
#define INSET 2
#define PATH_PARTS 200

struct open_frame {
	u32 function;
	u64 start;
};

struct trace {
	FILE *out;
	const struct analysis *analysis;
	const struct lexicon *lexicon;
	struct syscall_streams calls;
	u64 origin; /* times count from here, as a double has too few digits for a long uptime */
	struct buffer text;
	struct json json;
	const struct named_thread *thread; /* whose events are being written */
	VECTOR(struct open_frame) frames;
	u64 arrows;
};

static void add_time(struct json *json, const char *key, u64 nanoseconds)
{
	buffer_printf(json_value(json, key), "%llu.%03llu", nanoseconds / 1000, nanoseconds % 1000);
}

static struct json *begin_event(struct trace *trace, const struct named_thread *thread,
				const char *phase, const char *category, const char *name, u64 time)
{
	struct json *json = &trace->json;

	json_begin_object(json, NULL);
	json_string(json, "ph", phase);
	json_string(json, "cat", category);
	json_string(json, "name", name);
	json_signed(json, "pid", (s32)thread->pid);
	json_signed(json, "tid", (s32)thread->tid);
	add_time(json, "ts", time - MIN(time, trace->origin));
	return json;
}

static void end_event(struct trace *trace)
{
	json_end_object(&trace->json);
	buffer_add_char(&trace->text, '\n');
	fwrite(trace->text.data, 1, trace->text.size, trace->out);
	trace->text.size = 0;
}

static void add_name(struct trace *trace, const char *what)
{
	struct json *json = begin_event(trace, trace->thread, "M", "__metadata", what, 0);

	json_begin_object(json, "args");
	json_string(json, "name", trace->thread->comm);
	json_end_object(json);
	end_event(trace);
}

static void add_holder(struct trace *trace, const struct holder *holder)
{
	json_begin_object(&trace->json, "args");
	json_string(&trace->json, "waited_for",
		    holder->kind == CAUSE_TASK || holder->cgroup
			    ? lexicon_thread(trace->lexicon, holder->thread)->comm
		    : holder->kind == CAUSE_INTERRUPT ? holder->interrupt
		    : holder->kind == CAUSE_OUTSIDE   ? "a task outside the recording"
						      : "an idle CPU");
	json_end_object(&trace->json);
}

/* A slice below the open frames. WAIT may be NULL. */
static void add_slice(struct trace *trace, const char *name, struct index_range range,
		      const struct wait *wait)
{
	u64 inset = INSET * (trace->frames.count + 1);

	if (range_length(range) <= 2 * inset)
		return;
	begin_event(trace, trace->thread, "X", wait ? "wait" : "stack", name, range.start + inset);
	add_time(&trace->json, "dur", range_length(range) - 2 * inset);
	if (wait && wait->holder.is_known)
		add_holder(trace, &wait->holder);
	end_event(trace);
}

static void close_frames(struct trace *trace, size_t depth, u64 time)
{
	while (trace->frames.count > depth) {
		struct open_frame frame = trace->frames.items[--trace->frames.count];

		add_slice(trace, lexicon_function(trace->lexicon, frame.function)->name,
			  (struct index_range){.start = frame.start, .end = time}, NULL);
	}
}

static void add_flame_chart(struct trace *trace, const struct track *track,
			    struct index_range range, bool in_window)
{
	SCOPED(vector_deinit) segment_vector segments = {};
	u64 end = range.start;

	segments_add(&segments, trace->analysis, track, range,
		     in_window && analysis_has_waits(trace->analysis));
	vector_each(segment, &segments) {
		struct chain chain = lexicon_stack(trace->lexicon, segment->stack);
		size_t depth = 0;

		while (segment->range.start == end &&
		       depth < MIN(chain.count, trace->frames.count) &&
		       trace->frames.items[depth].function ==
			       chain.functions[chain.count - 1 - depth])
			depth++;
		close_frames(trace, depth, end);
		for (; depth < chain.count; depth++)
			vector_push(&trace->frames, {chain.functions[chain.count - 1 - depth],
						     segment->range.start});
		if (segment->wait)
			add_slice(trace, state_names[segment->state], segment->range,
				  segment->wait);
		end = segment->range.end;
	}
	close_frames(trace, 0, end);
}

static void add_window(struct trace *trace, const struct kept_window *window, bool nests)
{
	const char *category = window->group == GROUP_SLOW ? "window" : "baseline";
	struct json *json = begin_event(trace, trace->thread, nests ? "X" : "b", category,
					window->name, window->range.start);

	if (nests)
		add_time(json, "dur", range_length(window->range));
	else
		json_address(json, "id", window->id);
	json_begin_object(json, "args");
	json_unsigned(json, "id", window->id);
	json_address(json, "key", window->key);
	json_string(json, "label", window->label);
	json_bool(json, "complete", window->ending == ENDED_COMPLETE);
	json_end_object(json);
	end_event(trace);
	if (nests)
		return;
	begin_event(trace, trace->thread, "e", category, window->name, window->range.end);
	json_address(json, "id", window->id);
	end_event(trace);
}

static void add_span(struct trace *trace, const struct kept_window *window, const struct span *span)
{
	struct chain_step step = {*span, span->time, span_function(trace->analysis, span)};
	const struct named_thread *thread = lexicon_thread(trace->lexicon, span->track->thread);
	const char *name = mechanisms[span->mechanism].name;
	SCOPED(buffer_deinit) struct buffer prose = {}, text = {};
	struct json *json = begin_event(trace, trace->thread, "b", "path", name, span->range.start);

	story_add_step(&prose, trace->lexicon, &step);
	prose_render(&text, buffer_text(&prose), &(struct prose_style){"", ""});
	json_address(json, "id", window->id);
	json_begin_object(json, "args");
	json_unsigned(json, "window", window->id);
	json_string(json, "what", buffer_text(&text));
	json_string(json, "comm", thread->comm);
	json_unsigned(json, "tid", thread->tid);
	json_bool(json, "queued", span->is_queued);
	json_end_object(json);
	end_event(trace);
	begin_event(trace, trace->thread, "e", "path", name, span->range.end - INSET);
	json_address(json, "id", window->id);
	end_event(trace);
}

static void add_path(struct trace *trace, const struct kept_window *window)
{
	SCOPED(vector_deinit)
	span_vector path = spans_of_window(trace->analysis, window, PATH_PARTS);

	vector_each(span, &path)
		if (span->time > INSET)
			add_span(trace, window, span);
}

static void add_arrow_end(struct trace *trace, const struct named_thread *thread, const char *name,
			  const char *direction, u64 time)
{
	struct json *json = begin_event(trace, thread, "X", "wakeup", name, time);

	add_time(json, "dur", 0);
	json_address(json, "bind_id", trace->arrows);
	json_bool(json, direction, true);
	end_event(trace);
}

static void add_mark(struct trace *trace, const struct mark *mark)
{
	struct event event = {EVENT_SAMPLE, .stream = mark->stream,
			      .sample.raw = mark_raw(&trace->analysis->timeline, mark)};
	enum syscall_stream kind = syscall_stream_of(&trace->calls, &event);
	SCOPED(buffer_deinit) struct buffer name = {};
	SCOPED(buffer_deinit) struct buffer decoded = {};

	if (kind == SYSCALL_STREAM_ENTRY || kind == SYSCALL_STREAM_EXIT) {
		struct call call;

		call_read(&call, event.sample.raw, kind == SYSCALL_STREAM_EXIT);
		call_add_name(&name, &call);
		buffer_add_text(&name, call.has_returned ? " returns" : "");
	} else {
		buffer_add_text(&name, mark->stream->name);
	}

	struct json *json =
		begin_event(trace, trace->thread, "i", "record", buffer_text(&name), mark->time);

	json_string(json, "s", "t");
	if (syscall_sample_add_text(&decoded, &trace->calls, &event)) {
		json_begin_object(json, "args");
		json_string(json, "text", buffer_text(&decoded));
		json_end_object(json);
	} else {
		fields_add_json(json, "args", mark->stream->format, event.sample.raw);
	}
	end_event(trace);
}

static void add_moments(struct trace *trace, const struct track *track)
{
	vector_each(mark, &track->marks)
		add_mark(trace, mark);
	vector_each(wait, &track->waits) {
		if (wait->state != STATE_BLOCKED || !wait->holder.is_known ||
		    wait->holder.kind != CAUSE_TASK)
			continue;
		trace->arrows++;
		add_arrow_end(trace, lexicon_thread(trace->lexicon, wait->holder.thread), "wakes",
			      "flow_out", wait->range.end - INSET);
		add_arrow_end(trace, trace->thread, "woken", "flow_in", wait->range.end);
	}
}

static void add_track(struct trace *trace, const struct track *track)
{
	struct index_range rest = {.start = trace->origin, .end = trace->analysis->range.end};

	trace->thread = lexicon_thread(trace->lexicon, track->thread);
	add_name(trace, "thread_name");
	if (trace->thread->pid == trace->thread->tid)
		add_name(trace, "process_name");

	vector_each(window, &track->windows) {
		bool nests = window->range.start >= rest.start &&
			     window->binding != BOUND_TO_CONNECTION &&
			     !track_shared_time(track, window->range);

		add_window(trace, window, nests);
		if (window->group == GROUP_SLOW && analysis_has_waits(trace->analysis))
			add_path(trace, window);
		if (!nests)
			continue;
		add_flame_chart(
			trace, track,
			(struct index_range){.start = rest.start, .end = window->range.start},
			false);
		add_flame_chart(trace, track, window->range, true);
		rest.start = window->range.end;
	}
	add_flame_chart(trace, track, rest, false);
	add_moments(trace, track);
}

/* A window and a wait are recorded at their ends, and a tick stands for the time before it. */
static u64 find_origin(const struct analysis *analysis)
{
	u64 origin = analysis->range.start;

	vector_each(each, &analysis->timeline.tracks) {
		const struct track *track = *each;

		vector_each(window, &track->windows)
			origin = MIN(origin, window->range.start);
		if (track->waits.count)
			origin = MIN(origin, track->waits.items->range.start);
		if (track->ticks.count) {
			const struct tick *first = track->ticks.items;

			origin = MIN(origin, first->time - MIN(first->time,
							       tick_time(analysis, first) ?: 1));
		}
	}
	return origin;
}

void export_perfetto(FILE *out, const struct analysis *analysis)
{
	struct trace trace = {out,
			      analysis,
			      &analysis->lexicon,
			      syscall_streams_find(analysis->recording),
			      find_origin(analysis),
			      .json = {&trace.text}};

	fprintf(out,
		"{\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_ns\":\"%llu\"},\"traceEvents\":[\n",
		trace.origin);
	vector_each(track, &analysis->timeline.tracks)
		add_track(&trace, *track);
	fputs("]}\n", out);
	buffer_deinit(&trace.text);
	vector_deinit(&trace.frames);
}
