/* The plain -e events. Each is a generated program: scope, gate, filter, period, record. */
#include "capture/sources.h"

#include "codegen/guard.h"
#include "codegen/hit.h"
#include "codegen/predicate.h"
#include "codegen/record.h"
#include "event/window.h"

#include <linux/perf_event.h>

#define DEFAULT_FREQUENCY 4000

struct probes {
	struct source source;
	VECTOR(const struct ring_set *) ring_sets; /* one for each of the plan's events */
};

static void set_rate(struct stream *stream, const struct probe *probe, const struct terms *terms,
		     const struct request *request)
{
	bool has_own = terms->period || terms->frequency;
	u64 period = has_own ? terms->period : request->period;

	if (!probe->sampler) {
		stream->period = period ?: 1;
		return;
	}
	stream->type = probe->sampler->type;
	stream->config = probe->sampler->config;
	/* `weir stat` shows how often a program ran, which for these is then the count itself. */
	if (request->mode == MODE_STAT && !period && !has_own && !request->frequency &&
	    stream->type == PERF_TYPE_SOFTWARE && !stream_follows_cpu_time(stream))
		period = 1;
	stream->period = period;
	if (!period)
		stream->frequency = terms->frequency ?: request->frequency ?: DEFAULT_FREQUENCY;
}

static struct error *emit_event(struct program *p, const struct planned_event *event,
				const struct probe *probe, const struct stream_writer *writer)
{
	const struct selector *selector = event->selector;
	label done = label_new(p);

	emit_entry(p);
	if (event->own_gate)
		emit_own_gate_guard(p, event->own_gate - 1, done);
	else if (!selector->terms.ungated)
		emit_gate_guard(p, done);
	emit_scope_guard(p, &selector->terms, done);
	if (selector->filter)
		TRY(emit_predicate(p, probe, selector->filter, done));
	if (probe->sampler) {
		emit_record_open(p, writer, 0, done);
		emit_record_close(p, writer, 0);
	} else {
		emit_period_guard(p, writer, writer->stream->period, done);
		emit_hit(p, probe, writer);
	}
	label_place(p, done);
	emit_return(p);
	return NULL;
}

static struct error *load_probe(struct tracer *tracer, const struct planned_event *event,
				const struct probe *probe, const struct ring_set *ring_set)
{
	const struct terms *terms = &event->selector->terms;
	const struct stream_writer *writer;

	TRY(tracer_add_stream(tracer, ring_set, probe->name, probe->format, terms, &writer));
	set_rate(tracer->recording->streams.items[writer->stream->index], probe, terms,
		 tracer->plan->request);
	if (writer->ring_set)
		probe_warn_of_fields(probe);
	vector_each(site, &probe->sites) {
		AUTO(program_free) struct program *program = program_new(tracer->runtime, site);

		TRY(emit_event(program, event, probe, writer));
		TRY(tracer_load(tracer, program, probe->sampler ? "weir_sampler" : "weir_probe",
				(struct attachment){.terms = terms,
						    .writer = writer,
						    .sampler = probe->sampler}));
	}
	return NULL;
}

/* A timer fills a ring slowly. */
static const struct ring_set *add_ring_set(struct tracer *tracer, const struct planned_event *event)
{
	const struct terms *terms = &event->selector->terms;
	enum call_graph_mode stacks =
		terms->call_graph.mode ?: tracer->plan->sampler_call_graph.mode;
	bool is_paced =
		planned_event_is_sampler(event) && !terms->period && !tracer->plan->request->period;

	return tracer_add_ring_set(tracer,
				   is_paced && stacks != CALL_GRAPH_DWARF ? MIB : RING_USUAL);
}

static struct error *probes_plan(struct tracer *tracer)
{
	struct probes *probes = tracer_add_source(tracer, &probes_source, sizeof(*probes));

	vector_each(event, &tracer->plan->events)
		vector_push(&probes->ring_sets, add_ring_set(tracer, event));
	return NULL;
}

static struct error *load_events(const struct probes *probes, bool of_samplers)
{
	struct tracer *tracer = probes->source.tracer;

	for (size_t i = 0; i < tracer->plan->events.count; i++) {
		const struct planned_event *event = &tracer->plan->events.items[i];

		if (planned_event_is_sampler(event) != of_samplers)
			continue;
		vector_each(probe, &event->probes)
			TRY(load_probe(tracer, event, *probe, probes->ring_sets.items[i]));
	}
	return NULL;
}

static struct error *probes_load(struct source *source)
{
	const struct probes *probes = container_of(source, struct probes, source);

	return load_events(probes, true) ?: load_events(probes, false);
}

static void probes_free(struct source *source)
{
	vector_deinit(&container_of(source, struct probes, source)->ring_sets);
}

const struct source_ops probes_source = {
	.plan = probes_plan,
	.load = probes_load,
	.free = probes_free,
};
