/* Sets up what scriptlets' calls lead to, and keeps it until the run ends. */
#include "abi/ring.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/sources.h"
#include "capture/sources/map_dump.h"
#include "capture/windows/windows.h"
#include "codegen/sample_buffer.h"
#include "runtime/histogram.h"
#include "scriptlet/counter.h"

#include <bpf/bpf.h>
#include <errno.h>

struct running_histogram {
	struct histogram *histogram; /* the recording's */
	struct area area;
};

struct scriptlets {
	struct source source;
	struct channel_sender *senders;		       /* one for each of the plan's channels */
	VECTOR(const struct ring_set *) channel_rings; /* the same */
	VECTOR(struct running_scriptlet *) running;
	VECTOR(struct running_histogram *) histograms;
	VECTOR(struct counter) counters;
	struct sink map_stage;
};

static void read_histograms(struct scriptlets *all)
{
	vector_each(running, &all->histograms)
		histogram_area_read(&(*running)->area, &(*running)->histogram->counts);
}

static void scriptlets_poll(struct source *source)
{
	struct scriptlets *all = container_of(source, struct scriptlets, source);

	if (all->source.tracer->plan->request->mode == MODE_STAT)
		read_histograms(all);
}

static void scriptlets_finish(struct source *source)
{
	struct scriptlets *all = container_of(source, struct scriptlets, source);

	read_histograms(all);
	vector_each(scriptlet, &all->running)
		if ((*scriptlet)->dump)
			map_dump_read((*scriptlet)->dump);
	vector_each(counter, &all->counters) {
		u32 starved = counter_starved_cpus(counter);

		if (starved)
			log_warning(
				"%s found no free counter on %u of %zu CPUs, so reading it failed there",
				counter->event->name, starved, counter->descriptors.count);
	}
}

static struct error *send_map_entries(struct sink *sink)
{
	const struct scriptlets *all = container_of(sink, struct scriptlets, map_stage);
	struct error *error = NULL;

	vector_each(entry, &all->source.tracer->outcome.map_entries)
		error = error ?: sink_event(sink->next, *entry);
	return error_first(error, sink_end(sink->next));
}

static void scriptlets_add_stages(struct source *source)
{
	static const struct sink_ops ops = {.end = send_map_entries};
	struct scriptlets *all = container_of(source, struct scriptlets, source);

	all->map_stage.ops = &ops;
	tracer_add_stage(source->tracer, &all->map_stage);
}

static void running_scriptlet_free(struct running_scriptlet *scriptlet)
{
	struct wiring *wiring = &scriptlet->wiring;

	vector_deinit(&wiring->maps);
	vector_deinit(&wiring->indexed_senders);
	table_deinit(&wiring->channels);
	table_deinit(&wiring->histograms);
	area_deinit(&wiring->sample_buffers);
	area_deinit(&wiring->discard_buffer);
	map_dump_free(scriptlet->dump);
	linked_deinit(&scriptlet->linked);
	free(scriptlet);
}

static void scriptlets_free(struct source *source)
{
	struct scriptlets *all = container_of(source, struct scriptlets, source);

	vector_each(scriptlet, &all->running)
		running_scriptlet_free(*scriptlet);
	vector_each(histogram, &all->histograms) {
		area_deinit(&(*histogram)->area);
		free(*histogram);
	}
	vector_each(counter, &all->counters)
		counter_deinit(counter);
	vector_deinit(&all->running);
	vector_deinit(&all->histograms);
	vector_deinit(&all->counters);
	vector_each(entry, &source->tracer->outcome.map_entries)
		free(*entry);
	vector_deinit(&source->tracer->outcome.map_entries);
	free(all->senders);
	vector_deinit(&all->channel_rings);
}

static const struct channel_sender *sender_of(const struct scriptlets *all,
					      const struct planned_channel *channel)
{
	const struct scriptlet_plan *plan = all->source.tracer->plan->scriptlets;

	for (size_t i = 0; i < plan->channels.count; i++)
		if (plan->channels.items[i] == channel)
			return &all->senders[i];
	return NULL;
}

static struct error *add_sender(struct tracer *tracer, const struct planned_channel *channel,
				const struct ring_set *ring_set, struct channel_sender *sender)
{
	*sender = (struct channel_sender){.terms = &channel->terms, .layout = channel->layout};
	return tracer_add_stream(tracer, ring_set, channel->stream_name, channel->format,
				 sender->terms, &sender->writer);
}

/* Scriptlets that declare one name add to one histogram. */
static struct error *add_histogram(struct scriptlets *all, const char *name, struct area **area)
{
	struct histogram *histogram = recording_histogram(all->source.tracer->recording, name);

	vector_each(running, &all->histograms) {
		*area = &(*running)->area;
		if ((*running)->histogram == histogram)
			return NULL;
	}
	*area = &(*vector_push(&all->histograms, NEW(struct running_histogram, histogram)))->area;
	return histogram_area_init(*area, all->source.tracer->runtime);
}

static struct error *assign(const struct assignment *assignment, int map)
{
	for (u64 key = assignment->keys.first; key <= assignment->keys.last; key++)
		if (bpf_map_update_elem(map, &(u32){key}, &assignment->value, BPF_ANY))
			return error_errno(errno, "cannot set key %llu of a map", key);
	return NULL;
}

static struct error *wire_maps(struct scriptlets *all, struct running_scriptlet *scriptlet)
{
	const struct scriptlet *planned = scriptlet->planned;
	const int *descriptors = scriptlet->linked.maps.items;

	for (size_t i = 0; i < planned->object->maps.count; i++) {
		const struct planned_map *map = &planned->maps[i];

		vector_push(&scriptlet->wiring.maps,
			    {planned->object->maps.items[i].type, descriptors[i],
			     sender_of(all, map->channel), map->own_gate});
		if (map->counter)
			TRY(counter_init(vector_push(&all->counters, {}), map->counter,
					 descriptors[i], all->source.tracer->runtime->scope));
	}
	vector_each(assignment, &planned->assignments)
		TRY(assign(assignment, descriptors[assignment->map]));
	return NULL;
}

static struct error *wire_declarations(struct scriptlets *all, struct running_scriptlet *scriptlet)
{
	const struct scriptlet *planned = scriptlet->planned;
	const struct scriptlet_object *object = planned->object;
	struct wiring *wiring = &scriptlet->wiring;

	for (size_t i = 0; i < object->channels.count; i++)
		table_put(&wiring->channels, object->channels.items[i].id,
			  (void *)sender_of(all, planned->channels.items[i]));
	vector_each(declared, &object->histograms) {
		struct area *area = NULL;

		TRY(add_histogram(all, declared->name, &area));
		table_put(&wiring->histograms, declared->id, area);
	}
	vector_each(channel, &all->source.tracer->plan->scriptlets->indexed)
		vector_push(&wiring->indexed_senders, sender_of(all, *channel));
	wiring->standard_output = sender_of(all, planned->standard_output);
	wiring->printk = sender_of(all, planned->printk);
	return NULL;
}

static struct error *wire(struct scriptlets *all, struct running_scriptlet *scriptlet)
{
	const struct scriptlet *planned = scriptlet->planned;
	struct wiring *wiring = &scriptlet->wiring;
	struct tracer *tracer = all->source.tracer;

	wiring->name = planned->name;
	wiring->largest_value = scriptlet->linked.largest_value;
	TRY(wire_maps(all, scriptlet));
	TRY(wire_declarations(all, scriptlet));
	if (scriptlet_has_windows(planned))
		TRY(windows_add_set(tracer, planned->name, &wiring->windows));
	if (scriptlet_uses(planned, WEIR_STUB_TRIGGER))
		wiring->triggers = windows_triggers(tracer);
	if (scriptlet_uses(planned, WEIR_STUB_OUTPUT_SAMPLE))
		TRY(sample_buffers_init(&wiring->sample_buffers, tracer->runtime));
	if (scriptlet_uses(planned, OPERATION_RING_RESERVE) &&
	    tracer->plan->request->mode == MODE_STAT)
		TRY(area_init(&wiring->discard_buffer, "weir_discard", RECORD_MAX,
			      tracer->runtime->cpu_count));
	return NULL;
}

static bool may_keep_hits(const struct linked *linked)
{
	vector_each(routine, &linked->linker.routines)
		if (!code_returns_only_zero(routine->code.items, routine->code.count))
			return true;
	return false;
}

static struct error *scriptlets_plan(struct tracer *tracer)
{
	const struct scriptlet_plan *plan = tracer->plan->scriptlets;

	if (!plan)
		return NULL;

	struct scriptlets *all = tracer_add_source(tracer, &scriptlets_source, sizeof(*all));

	all->senders = xcalloc(plan->channels.count + 1, sizeof(*all->senders));
	while (all->channel_rings.count < plan->channels.count)
		vector_push(&all->channel_rings, tracer_add_ring_set(tracer, RING_USUAL));
	vector_each(planned, &plan->scriptlets) {
		struct running_scriptlet *scriptlet =
			*vector_push(&all->running, NEW(struct running_scriptlet, *planned));
		struct linked *linked = &scriptlet->linked;

		TRY(error_prefix(
			linked_init(linked, (*planned)->object, tracer->runtime->cpu_count), "%s",
			(*planned)->selector->spelling));
		scriptlet->hit_rings =
			tracer_add_ring_set(tracer, may_keep_hits(linked) ? RING_USUAL : 0);
	}
	return NULL;
}

static struct error *scriptlets_load(struct source *source)
{
	struct scriptlets *all = container_of(source, struct scriptlets, source);
	const struct scriptlet_plan *plan = source->tracer->plan->scriptlets;

	for (size_t i = 0; i < plan->channels.count; i++)
		TRY(add_sender(source->tracer, plan->channels.items[i], all->channel_rings.items[i],
			       &all->senders[i]));
	vector_each(scriptlet, &all->running) {
		TRY(error_prefix(wire(all, *scriptlet), "%s",
				 (*scriptlet)->planned->selector->spelling));
		TRY(scriptlet_load_programs(source->tracer, *scriptlet));
		(*scriptlet)->dump = map_dump_new(source->tracer, *scriptlet);
	}
	return NULL;
}

const struct source_ops scriptlets_source = {
	.plan = scriptlets_plan,
	.load = scriptlets_load,
	.add_stages = scriptlets_add_stages,
	.poll = scriptlets_poll,
	.finish = scriptlets_finish,
	.free = scriptlets_free,
};
