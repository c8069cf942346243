#include "output/trace/trace.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "output/call_json.h"
#include "output/trace/summary.h"
#include "output/trace/text.h"

#define FLUSH_SIZE (64 * KIB)

struct view {
	struct sink sink;
	struct trace_options options;
	struct trace_stream *stream;
	const struct recording *recording;
	struct syscall_streams streams;
	struct symbolizer *symbolizer;

	/* One of these two. */
	struct trace_text *text;
	struct call_json *calls;
	struct json json;

	struct trace_summary summary;
	u64 unprinted;
};

static struct view *view_of(struct sink *sink)
{
	return container_of(sink, struct view, sink);
}

static bool wants_colour(const struct trace_stream *stream)
{
	return stream->is_terminal && !*(getenv("NO_COLOR") ?: "") &&
	       !text_is(getenv("TERM") ?: "", "dumb");
}

static struct error *begin(struct sink *sink, const struct recording *recording)
{
	struct view *view = view_of(sink);
	const struct trace_options *options = &view->options;
	const struct symbolizer_options naming = {.inlined_frames = true, .fleeting_frames = true};
	const struct trace_text_options style = {wants_colour(view->stream), options->max_frames,
						 options->choice, options->clock};

	if (options->clock && !recording->wall_clock_offset)
		return error_new("the recording does not say at what time of day it was made");

	view->recording = recording;
	view->streams = syscall_streams_find(recording);
	view->symbolizer = symbolizer_new(recording, &naming);
	if (options->is_json)
		view->calls = call_json_new(recording, view->symbolizer, options->max_frames,
					    options->choice);
	else
		view->text =
			trace_text_new(recording, view->symbolizer, &style, &view->stream->text);
	return trace_stream_begin(view->stream);
}

static struct error *take(struct sink *sink, const struct event *event)
{
	struct view *view = view_of(sink);
	enum syscall_stream kind = syscall_stream_of(&view->streams, event);

	if (kind == SYSCALL_STREAM_EXIT && view->options.has_summary)
		trace_summary_add_exit(&view->summary, event);
	if (kind != SYSCALL_STREAM_NONE && !view->options.has_calls)
		return NULL;
	if (view->stream->is_closed) {
		view->unprinted += event->kind == EVENT_SAMPLE;
		return NULL;
	}
	if (view->text)
		trace_text_event(view->text, event);
	else if (!call_json_take(view->calls, &view->json, event) && event->kind == EVENT_SAMPLE)
		sample_add_json(&view->json, view->symbolizer, event, view->options.max_frames);
	return view->stream->text.size >= FLUSH_SIZE ? trace_stream_flush(view->stream) : NULL;
}

static struct error *advance(struct sink *sink, u64 time)
{
	struct view *view = view_of(sink);

	if (view->text)
		trace_text_advance(view->text, time);
	return trace_stream_flush(view->stream);
}

static bool is_full(struct sink *sink)
{
	return view_of(sink)->stream->is_closed;
}

static struct error *end(struct sink *sink)
{
	struct view *view = view_of(sink);

	if (view->text)
		trace_text_advance(view->text, ~0ULL);
	else
		call_json_end(view->calls, &view->json);
	if (view->options.has_summary) {
		trace_summary_add_sums(&view->summary, view->recording);
		trace_summary_print(&view->summary, &view->stream->text, view->options.is_json);
	}
	TRY(trace_stream_flush(view->stream));
	if (view->stream->output.is_abandoned)
		log_note(
			"stopped while the output was behind: the last lines and %s more events are missing",
			show_count(view->unprinted).text);
	return NULL;
}

static void view_free(struct sink *sink)
{
	struct view *view = view_of(sink);

	trace_text_free(view->text);
	call_json_free(view->calls);
	trace_summary_deinit(&view->summary);
	symbolizer_free(view->symbolizer);
	free(view);
}

struct sink *trace_view_new(const struct trace_options *options, struct trace_stream *stream)
{
	static const struct sink_ops ops = {
		.begin = begin,
		.event = take,
		.advance = advance,
		.is_full = is_full,
		.end = end,
		.free = view_free,
	};

	return &NEW(struct view, {&ops}, *options, stream, .json = {&stream->text},
		    .summary.pairs.choice = options->choice)
			->sink;
}
