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
				const struct probe *probe, const struct outlet *outlet)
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
		emit_record_open(p, outlet, 0, done);
		emit_record_close(p, outlet, 0);
	} else {
		emit_period_guard(p, outlet, outlet->stream->period, done);
		emit_hit(p, probe, outlet);
	}
	label_place(p, done);
	emit_return(p);
	return NULL;
}

static struct error *load_probe(struct rig *rig, const struct planned_event *event,
				const struct probe *probe, const struct lane *lane)
{
	const struct terms *terms = &event->selector->terms;
	const struct outlet *outlet;

	TRY(rig_add_outlet(rig, lane, probe->name, probe->format, terms, &outlet));
	set_rate(rig->recording->streams.items[outlet->stream->index], probe, terms,
		 rig->plan->request);
	vector_each(site, &probe->sites) {
		AUTO(program_free) struct program *program = program_new(rig->runtime, site);

		TRY(emit_event(program, event, probe, outlet));
		TRY(rig_load(rig, program, probe->sampler ? "weir_sampler" : "weir_probe", terms,
			     outlet));
		vector_last(&rig->attachments)->sampler = probe->sampler;
	}
	return NULL;
}

/* A timer fills a ring slowly. */
static struct error *add_lane(struct rig *rig, const struct planned_event *event,
			      const struct lane **lane)
{
	const struct terms *terms = &event->selector->terms;
	enum call_graph_mode stacks = terms->call_graph.mode ?: rig->plan->sampler_call_graph.mode;
	bool is_paced =
		planned_event_is_sampler(event) && !terms->period && !rig->plan->request->period;

	if (is_paced && stacks != CALL_GRAPH_DWARF)
		return rig_add_bounded_lane(rig, MIB, lane);
	return rig_add_lane(rig, lane);
}

static struct error *load_events(struct rig *rig, bool samplers_only)
{
	vector_each(event, &rig->plan->events) {
		const struct lane *lane;

		if (planned_event_is_sampler(event) != samplers_only)
			continue;
		TRY(add_lane(rig, event, &lane));
		vector_each(probe, &event->probes)
			TRY(load_probe(rig, event, *probe, lane));
	}
	return NULL;
}

struct error *probes_load(struct rig *rig)
{
	return load_events(rig, true) ?: load_events(rig, false);
}
