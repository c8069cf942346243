#include "output/script.h"

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "output/call_json.h"

#include <errno.h>

#define FLUSH_SIZE (64 * KIB)

struct script {
	struct sink sink;
	struct script_options options;
	struct symbolizer *symbolizer;
	struct sample_printer *printer; /* for text */
	struct call_json *calls;	/* for JSON */
	struct buffer out;
	bool is_closed;
	u64 samples;
	u64 lost;
};

static struct script *script_of(struct sink *sink)
{
	return container_of(sink, struct script, sink);
}

static struct error *flush(struct script *script)
{
	struct buffer *out = &script->out;
	AUTO(error_free) struct error *error = NULL;

	if (!script->is_closed)
		error = file_write_all(STDOUT_FILENO, "standard output", out->data, out->size);
	out->size = 0;
	script->is_closed |= error != NULL;
	return error && error->number != EPIPE ? TAKE(error) : NULL;
}

static struct error *on_begin(struct sink *sink, const struct recording *recording)
{
	struct script *script = script_of(sink);

	script->options.symbols.fleeting_frames = true;
	script->symbolizer = symbolizer_new(recording, &script->options.symbols);
	if (script->options.json)
		script->calls = call_json_new(recording, script->symbolizer,
					      script->options.max_frames, NULL);
	else
		script->printer = sample_printer_new(recording, script->symbolizer,
						     script->options.max_frames);
	return NULL;
}

static struct error *on_event(struct sink *sink, const struct event *event)
{
	struct script *script = script_of(sink);
	size_t max_frames = script->options.max_frames;

	struct json json = {&script->out};
	bool is_sample = event->kind == EVENT_SAMPLE;

	script->samples += is_sample;
	script->lost += event->kind == EVENT_LOST ? event->lost : 0;
	if (!script->calls && is_sample)
		sample_add_text(&script->out, script->printer, event);
	else if (script->calls && !call_json_take(script->calls, &json, event) && is_sample)
		sample_add_json(&json, script->symbolizer, event, max_frames);
	return script->out.size >= FLUSH_SIZE ? flush(script) : NULL;
}

static struct error *on_advance(struct sink *sink, u64 time)
{
	return flush(script_of(sink));
}

static bool on_is_full(struct sink *sink)
{
	return script_of(sink)->is_closed;
}

static struct error *on_end(struct sink *sink)
{
	struct script *script = script_of(sink);

	if (script->calls)
		call_json_end(script->calls, &(struct json){&script->out});
	TRY(flush(script));
	if (script->lost)
		log_warning("%s events were lost while recording", show_count(script->lost).text);
	if (!script->samples)
		log_note("the recording has no events; 'weir report' says why that may be");
	return NULL;
}

static void on_free(struct sink *sink)
{
	struct script *script = script_of(sink);

	call_json_free(script->calls);
	sample_printer_free(script->printer);
	symbolizer_free(script->symbolizer);
	buffer_deinit(&script->out);
	free(script);
}

struct sink *script_new(const struct script_options *options)
{
	static const struct sink_ops ops = {
		.begin = on_begin,
		.event = on_event,
		.advance = on_advance,
		.is_full = on_is_full,
		.end = on_end,
		.free = on_free,
	};

	return &NEW(struct script, .sink = {&ops}, .options = *options)->sink;
}
