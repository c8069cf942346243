/* The plain -e events. Each is a generated program: scope, gate, filter, period, record. */
#include "base/log.h"
#include "capture/rows/rows.h"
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
		stream->frequency = terms->frequency ?: request->frequency ?: MIN(DEFAULT_FREQUENCY, perf_rate_limit());
}

/* What the programs of one probe are generated from. */
struct probe_job {
	struct front front;
	struct tracer *tracer;
	const struct planned_event *event;
	const struct probe *probe;
	const struct stream_writer *writer;
	const struct row_recipe *recipe; /* or NULL */
	struct hit_layout layout;	 /* zeroed without --field */
};

static void probe_job_deinit(struct probe_job *job)
{
	hit_layout_deinit(&job->layout);
}

/* Only an event with a ring of perf's is told, but the kernel marks it before the program runs. */
static void emit_throttle_count(struct program *p)
{
	label done = label_new(p);

	emit_restore(p, R0, SLOT_CONTEXT);
	emit_peek(p, R0, program_offset(p, "bpf_perf_event_data_kern", "event"), sizeof(u64));
	emit_peek(p, R0, program_offset(p, "perf_event", "hw.interrupts"), sizeof(u64));
	emit_jump_if(p, R0, BPF_JNE, -1, done);
	emit_state(p, R1, throttled);
	emit_set(p, R0, 1);
	emit_atomic(p, R1, 0, sizeof(u64), BPF_ADD, R0);
	label_place(p, done);
}

static void emit_admission(struct program *p, const struct probe_job *job, label rejected)
{
	const struct selector *selector = job->event->selector;

	if (job->event->own_gate)
		emit_own_gate_guard(p, job->event->own_gate - 1, rejected);
	else if (!selector->terms.ungated)
		emit_gate_guard(p, rejected);
	emit_scope_guard(p, &selector->terms, rejected);
	if (selector->filter)
		program_fail(p, emit_predicate(p, job->probe, selector->filter, rejected));
	if (job->probe->sampler)
		emit_throttle_count(p);
	else
		emit_period_guard(p, job->writer, job->writer->stream->period, rejected);
}

static void emit_event(struct program *p, const struct probe_job *job)
{
	label done = label_new(p);

	emit_entry(p);
	emit_admission(p, job, done);
	if (job->layout.format)
		emit_extended_hit(p, job->probe, &job->layout, job->writer);
	else
		emit_hit(p, job->probe, job->writer);
	label_place(p, done);
	emit_return(p);
}

static void emit_row_front(struct program *p, const struct front *front, label rejected)
{
	const struct probe_job *job = container_of(front, struct probe_job, front);

	emit_admission(p, job, rejected);
	emit_room_above_slots(p, rows_hit_size(job->tracer));
	emit_row_hit(p, job->recipe, job->probe, rows_hit_size(job->tracer));
}

static struct error *load_site(const struct probe_job *job, const struct site *site)
{
	const struct sampler *sampler = job->probe->sampler;
	struct attachment attachment = {-1, site, &job->event->selector->terms, job->writer,
					sampler};

	if (job->recipe)
		return rows_load(job->tracer, job->recipe, &job->front, attachment);

	AUTO(program_free) struct program *program = program_new(job->tracer->runtime, site);

	emit_event(program, job);
	return tracer_load(job->tracer, program, sampler ? "weir_sampler" : "weir_probe",
			   attachment);
}

static struct error *load_probe(struct tracer *tracer, const struct planned_event *event,
				const struct probe *probe, const struct ring_set *ring_set)
{
	const struct selector *selector = event->selector;
	SCOPED(probe_job_deinit)
	struct probe_job job = {
		{emit_row_front}, tracer, event, probe, .recipe = rows_recipe(tracer, probe)};

	if (selector->fields.count)
		TRY(hit_layout_init(&job.layout, probe, &selector->fields));
	/* Without a format a stream is never joined with another of its name. */
	TRY(tracer_add_stream(tracer, ring_set, probe->name,
			      job.recipe ? NULL : job.layout.format ?: probe->format,
			      &selector->terms, &job.writer));
	set_rate(tracer->recording->streams.items[job.writer->stream->index], probe,
		 &selector->terms, tracer->plan->request);
	if (job.recipe)
		job.recipe->table->stream = job.writer->stream;
	if (ring_set)
		probe_warn_of_fields(probe);
	vector_each(site, &probe->sites)
		TRY(load_site(&job, site));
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

static void probes_finish(struct source *source)
{
	u64 throttled = source->tracer->runtime->state->throttled;

	if (!throttled)
		return;
	recording_set_total(source->tracer->recording, "throttled", throttled);
	log_warning(
		"the kernel paused sampling %llu times, as it went over %llu Hz; a lower -F or a larger -c helps",
		throttled, perf_rate_limit());
}

static void probes_free(struct source *source)
{
	vector_deinit(&container_of(source, struct probes, source)->ring_sets);
}

const struct source_ops probes_source = {
	.plan = probes_plan,
	.load = probes_load,
	.finish = probes_finish,
	.free = probes_free,
};
