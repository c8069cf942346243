/* The plain -e events. Each is a generated program: scope, gate, filter, period, record. */
#include "capture/sources.h"

#include "codegen/guard.h"
#include "codegen/hit.h"
#include "codegen/predicate.h"
#include "codegen/record.h"
#include "event/window.h"

#include <linux/perf_event.h>

#define DEFAULT_FREQUENCY 4000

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
static struct error *add_ring_set(struct tracer *tracer, const struct planned_event *event,
				  const struct ring_set **ring_set)
{
	const struct terms *terms = &event->selector->terms;
	enum call_graph_mode stacks =
		terms->call_graph.mode ?: tracer->plan->sampler_call_graph.mode;
	bool is_paced =
		planned_event_is_sampler(event) && !terms->period && !tracer->plan->request->period;

	if (is_paced && stacks != CALL_GRAPH_DWARF)
		return tracer_add_bounded_ring_set(tracer, MIB, ring_set);
	return tracer_add_ring_set(tracer, ring_set);
}

static struct error *load_events(struct tracer *tracer, bool samplers_only)
{
	vector_each(event, &tracer->plan->events) {
		const struct ring_set *ring_set;

		if (planned_event_is_sampler(event) != samplers_only)
			continue;
		TRY(add_ring_set(tracer, event, &ring_set));
		vector_each(probe, &event->probes)
			TRY(load_probe(tracer, event, *probe, ring_set));
	}
	return NULL;
}

struct error *probes_load(struct tracer *tracer)
{
	return load_events(tracer, true) ?: load_events(tracer, false);
}
