/* The numbers of fields are those of opentelemetry/proto/{trace,common,resource}/v1. */
#include "output/export/otlp.h"

#include "base/text.h"
#include "output/export/export.h"
#include "output/export/protobuf.h"
#include "output/report/finding.h"

#include "symbols/tasks.h"

#define REQUEST_SIZE MIB /* collectors take at least 4 */
#define SERVICE_KEY "service.name"

enum {
	REQUEST_RESOURCE_SPANS = 1,
	RESOURCE_SPANS_RESOURCE = 1,
	RESOURCE_SPANS_SCOPE_SPANS = 2,
	RESOURCE_ATTRIBUTE = 1,
	SCOPE_SPANS_SCOPE = 1,
	SCOPE_SPANS_SPAN = 2,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	SPAN_TRACE_ID = 1,
	SPAN_ID = 2,
	SPAN_PARENT_ID = 4,
	SPAN_NAME = 5,
	SPAN_KIND = 6,
	SPAN_START = 7,
	SPAN_END = 8,
	SPAN_ATTRIBUTE = 9,
	ATTRIBUTE_KEY = 1,
	ATTRIBUTE_VALUE = 2,
	VALUE_STRING = 1,
	VALUE_INTEGER = 3,
};

enum span_kind {
	KIND_INTERNAL = 1,
	KIND_SERVER = 2,
};

struct span_ids {
	u8 trace[16];
	u64 own, parent; /* in the order of their bytes; the parent is 0 if there is none */
};

struct exporter {
	const struct analysis *analysis;
	const struct lexicon *lexicon;
	struct buffer spans; /* as fields of a ScopeSpans */
	u64 span_count;
	struct buffer span, prose;
};

static const char *value_of(const otlp_pairs *pairs, const char *key)
{
	vector_each(pair, pairs)
		if (text_is(pair->key, key))
			return pair->value;
	return NULL;
}

struct error *otlp_resource_init(otlp_pairs *resource, const char *service)
{
	const char *named = getenv("OTEL_SERVICE_NAME");

	if (named && *named)
		vector_push(resource, {xstrdup(SERVICE_KEY), xstrdup(named)});

	SCOPED(otlp_pairs_deinit) otlp_pairs given = {};

	TRY(otlp_pairs_from("OTEL_RESOURCE_ATTRIBUTES", &given));
	if (service)
		vector_push(&given, {xstrdup(SERVICE_KEY), xstrdup(service)});
	vector_each(pair, &given)
		if (!value_of(resource, pair->key))
			vector_push(resource, {TAKE(pair->key), TAKE(pair->value)});
	return NULL;
}

/* A string that is not UTF-8 would make a collector refuse the whole request. */
static void add_string(struct buffer *out, u32 field, const char *text)
{
	AUTO_FREE char *valid = text_printable(text);

	protobuf_bytes(out, field, valid, strlen(valid));
}

static void add_attribute(struct buffer *out, u32 field, const char *key, struct buffer *value)
{
	SCOPED(buffer_deinit) struct buffer pair = {};

	add_string(&pair, ATTRIBUTE_KEY, key);
	protobuf_nest(&pair, ATTRIBUTE_VALUE, value);
	protobuf_nest(out, field, &pair);
	buffer_deinit(value);
}

/* These two add nothing for what is NULL, empty or 0. */
static void add_text_attribute(struct buffer *out, u32 field, const char *key, const char *text)
{
	struct buffer value = {};

	if (!text || !*text)
		return;
	add_string(&value, VALUE_STRING, text);
	add_attribute(out, field, key, &value);
}

static void add_number(struct exporter *exporter, const char *key, u64 number)
{
	struct buffer value = {};

	if (!number)
		return;
	protobuf_number(&value, VALUE_INTEGER, number);
	add_attribute(&exporter->span, SPAN_ATTRIBUTE, key, &value);
}

static void add_text(struct exporter *exporter, const char *key, const char *text)
{
	add_text_attribute(&exporter->span, SPAN_ATTRIBUTE, key, text);
}

/* Renders `prose` and empties it. */
static void add_prose(struct exporter *exporter, const char *key, const char *mark)
{
	SCOPED(buffer_deinit) struct buffer text = {};

	prose_render(&text, buffer_text(&exporter->prose), &(struct prose_style){mark, mark});
	add_text(exporter, key, buffer_text(&text));
	exporter->prose.size = 0;
}

static void add_thread(struct exporter *exporter, u32 number)
{
	const struct named_thread *thread = lexicon_thread(exporter->lexicon, number);

	add_text(exporter, "thread.name", thread->comm);
	add_number(exporter, "thread.id", thread->tid);
	add_number(exporter, "process.pid", thread->pid == NO_TASK ? 0 : thread->pid);
}

static void begin_span(struct exporter *exporter, const struct span_ids *ids, const char *name,
		       enum span_kind kind, struct index_range range)
{
	u64 offset = exporter->analysis->recording->wall_clock_offset;
	struct buffer *span = &exporter->span;

	protobuf_bytes(span, SPAN_TRACE_ID, ids->trace, sizeof(ids->trace));
	protobuf_bytes(span, SPAN_ID, &ids->own, sizeof(ids->own));
	if (ids->parent)
		protobuf_bytes(span, SPAN_PARENT_ID, &ids->parent, sizeof(ids->parent));
	add_string(span, SPAN_NAME, name);
	protobuf_number(span, SPAN_KIND, kind);
	protobuf_fixed(span, SPAN_START, range.start + offset);
	protobuf_fixed(span, SPAN_END, range.end + offset);
}

static void end_span(struct exporter *exporter)
{
	protobuf_nest(&exporter->spans, SCOPE_SPANS_SPAN, &exporter->span);
	exporter->span_count++;
}

/* Never 0, which is no id. */
static u64 derive_id(u64 seed, u64 number)
{
	u64 words[] = {seed, number};

	return hash_bytes(words, sizeof(words)) ?: 1;
}

static bool parse_hex(const char *text, void *bytes, size_t size)
{
	if (strspn(text, "0123456789abcdef") != 2 * size)
		return false;
	for (size_t i = 0; i < size; i++)
		((u8 *)bytes)[i] = strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
	return true;
}

/* A traceparent is "00-TRACE-PARENT-01". */
static struct span_ids ids_of(const struct exporter *exporter, const struct kept_window *window)
{
	u64 run = exporter->analysis->recording->wall_clock_offset;
	struct span_ids ids = {.own = derive_id(derive_id(run, window->range.start), window->key)};
	const char *header = window->traceparent ?: "";

	if (strlen(header) < 55 || !parse_hex(header + 3, ids.trace, sizeof(ids.trace)) ||
	    !parse_hex(header + 36, &ids.parent, sizeof(ids.parent)))
		memcpy(ids.trace, (u64[]){derive_id(run, ids.own), derive_id(~run, ids.own)},
		       sizeof(ids.trace));
	return ids;
}

/* A step may stand for many stretches. Its span has their time, and lies where the longest does. */
static struct index_range place_step(const struct chain_step *step, struct index_range within)
{
	u64 length = MIN(step->time, range_length(within));
	u64 start = MIN(MAX(step->span.range.start, within.start), within.end - length);

	return (struct index_range){.start = start, .end = start + length};
}

static void add_step(struct exporter *exporter, const struct span_ids *ids,
		     const struct chain_step *step, struct index_range range)
{
	const char *mechanism = mechanisms[step->span.mechanism].name;
	const struct function *function =
		step->function == NO_FUNCTION ? NULL
					      : lexicon_function(exporter->lexicon, step->function);
	AUTO_FREE char *name = function ? xasprintf("%s: %s", mechanism, function->name) : NULL;

	begin_span(exporter, ids, name ?: mechanism, KIND_INTERNAL, range);
	add_text(exporter, "weir.mechanism", mechanism);
	story_add_step(&exporter->prose, exporter->lexicon, step);
	add_prose(exporter, "weir.step", "`");
	if (step->span.track)
		add_thread(exporter, step->span.track->thread);
	if (function) {
		add_text(exporter, "code.function.name", function->name);
		add_text(exporter, "code.file.path", function->source);
		add_number(exporter, "code.line.number", function->line);
	}
	if (step->span.stack != EMPTY_STACK) {
		prose_add_stack(&exporter->prose, exporter->lexicon, step->span.stack);
		add_prose(exporter, "code.stacktrace", "");
	}
	end_span(exporter);
}

static void add_window(struct exporter *exporter, const struct kept_window *window)
{
	SCOPED(vector_deinit) suspect_vector parts = window_parts(exporter->analysis, window);
	struct span_ids ids = ids_of(exporter, window);
	bool is_request = window->binding == BOUND_TO_CONNECTION;

	/*
	 * A traced client's server has a span of its own, which a second must not double in counts.
	 */
	begin_span(exporter, &ids, is_request && *window->label ? window->label : window->name,
		   is_request && !ids.parent ? KIND_SERVER : KIND_INTERNAL, window->range);
	finding_add_window(&exporter->prose, exporter->analysis, window, &parts);
	add_prose(exporter, "weir.finding", "`");
	if (parts.count)
		advice_add(&exporter->prose, exporter->analysis, parts.items);
	add_prose(exporter, "weir.advice", "`");
	add_text(exporter, "weir.label", window->label);
	add_number(exporter, "weir.window.id", window->id);
	add_number(exporter, "weir.queued_ns", window->queued);
	add_text(exporter, "network.protocol.name", window->protocol);
	add_number(exporter, "server.port", window->port);
	add_thread(exporter, window->thread);
	end_span(exporter);

	ids.parent = ids.own;
	vector_each(part, &parts) {
		struct index_range range = window->range;

		for (size_t i = 0; i < part->chain.count; i++) {
			ids.own = derive_id(ids.own, i);
			range = place_step(&part->chain.steps[i], range);
			add_step(exporter, &ids, &part->chain.steps[i], range);
		}
	}
}

/* Without a name for the service, that of WINDOW's process stands in. */
static void add_resource(struct buffer *out, const struct exporter *exporter,
			 const otlp_pairs *given, const struct kept_window *window)
{
	const struct recording *recording = exporter->analysis->recording;
	const struct named_thread *thread = lexicon_thread(exporter->lexicon, window->thread);
	SCOPED(buffer_deinit) struct buffer resource = {};

	vector_each(pair, given)
		add_text_attribute(&resource, RESOURCE_ATTRIBUTE, pair->key, pair->value);
	if (!value_of(given, SERVICE_KEY))
		add_text_attribute(&resource, RESOURCE_ATTRIBUTE, SERVICE_KEY,
				   tasks_comm(recording->tasks, thread->pid) ?: "unknown_service");
	if (!value_of(given, "host.name"))
		add_text_attribute(&resource, RESOURCE_ATTRIBUTE, "host.name",
				   recording->host.name);
	protobuf_nest(out, RESOURCE_SPANS_RESOURCE, &resource);
}

static void flush(struct exporter *exporter, struct span_output *output, const otlp_pairs *resource,
		  const struct kept_window *window)
{
	SCOPED(buffer_deinit) struct buffer scope = {}, group = {}, request = {};

	add_string(&scope, SCOPE_NAME, "weir");
	add_string(&scope, SCOPE_VERSION, WEIR_VERSION);
	protobuf_nest(&exporter->spans, SCOPE_SPANS_SCOPE, &scope);
	add_resource(&group, exporter, resource, window);
	protobuf_nest(&group, RESOURCE_SPANS_SCOPE_SPANS, &exporter->spans);
	protobuf_nest(&request, REQUEST_RESOURCE_SPANS, &group);
	output->take(output, &request, exporter->span_count);
	exporter->span_count = 0;
}

static u32 process_of(const struct exporter *exporter, const struct kept_window *window)
{
	return lexicon_thread(exporter->lexicon, window->thread)->pid;
}

void export_otlp(struct span_output *output, const struct analysis *analysis,
		 const otlp_pairs *resource)
{
	SCOPED(vector_deinit) slow_windows slow = slow_windows_of(analysis, NULL);
	struct exporter exporter = {analysis, &analysis->lexicon};
	bool has_one_name = value_of(resource, SERVICE_KEY);

	vector_each(window, &slow) {
		add_window(&exporter, *window);
		if (window == vector_last(&slow) || exporter.spans.size >= REQUEST_SIZE ||
		    (!has_one_name &&
		     process_of(&exporter, window[0]) != process_of(&exporter, window[1])))
			flush(&exporter, output, resource, *window);
	}
	buffer_deinit(&exporter.spans);
	buffer_deinit(&exporter.span);
	buffer_deinit(&exporter.prose);
}
