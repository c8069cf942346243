#include "capture/windows/windows.h"

#include "base/text.h"
#include "capture/goroutines/goroutines.h"
#include "capture/rows/rows.h"
#include "capture/sources.h"
#include "capture/windows/offcpu.h"
#include "capture/windows/run.h"
#include "retain/retainer.h"

#define WINDOW_RING_SIZE (2 * MIB)
#define MEMORY_FLOOR (40 * MIB)
#define MEMORY_PER_CPU (8 * MIB) /* a fifth of a second of samples with their stacks */

static const struct terms no_stacks = {.call_graph.mode = CALL_GRAPH_NONE};

struct error *add_internal_writer(struct tracer *tracer, const struct ring_set *ring_set,
				  const char *name, u32 size, const struct terms *terms,
				  const struct stream_writer **writer)
{
	TRY(tracer_add_stream(tracer, ring_set, name,
			      &(struct format){.size = FORMAT_PREFIX + size}, terms ?: &no_stacks,
			      writer));
	tracer->recording->streams.items[(*writer)->stream->index]->is_internal = true;
	return NULL;
}

static void declare(struct windows *windows, enum window_stream which, bool has_stacks)
{
	const struct window_plan *plan = windows->plan;

	for (enum window_group group = 0; group <= (plan->baseline ? GROUP_BASELINE : GROUP_SLOW);
	     group++)
		if (window_stream_name(which, group))
			window_stream_declare(windows->tracer->recording, which, group,
					      plan->label_type)
				->has_stacks |= has_stacks;
}

/* Requests declare more than these fields, and do so themselves. */
static void declare_bindings(struct windows *windows)
{
	struct window_streams streams;
	bool is_any_bound = false;

	vector_each(planned, &windows->plan->windows)
		is_any_bound |= !!planned->goroutine_function;
	if (!is_any_bound || windows->plan->has_requests)
		return;
	window_streams_find(&streams, windows->tracer->recording);
	for (enum window_group group = 0; group < GROUP_COUNT; group++)
		if (streams.of[STREAM_WINDOW][group])
			window_format_add_binding(streams.of[STREAM_WINDOW][group]->format);
}

static struct error *create_table(struct windows *windows, const struct ring_set *ring_set)
{
	const struct window_plan *plan = windows->plan;
	struct window_table *table = &windows->table;
	struct tracer *tracer = windows->tracer;
	u32 label_size = plan->label_size;

	vector_each(planned, &plan->windows)
		if (rows_recipe(tracer, planned))
			label_size = rows_hit_size(tracer);
	TRY(window_table_init(table, tracer->runtime, plan->capacity, label_size));
	if (plan->off_cpu || plan->may_share)
		table->marks = &windows->marks;
	if (!ring_set)
		return NULL;
	declare(windows, STREAM_WINDOW, false);
	declare_bindings(windows);
	declare(windows, STREAM_SAMPLES, false);
	if (plan->may_share) {
		declare(windows, STREAM_SHARED, false);
		TRY(add_internal_writer(tracer, ring_set, "weir:sharing", 1, NULL,
					&table->sharing));
	}
	return add_internal_writer(tracer, ring_set, "weir:ended", window_facts_size(table), NULL,
				   &table->ended);
}

static bool is_taken(const struct recording *recording, const char *name)
{
	vector_each(histogram, &recording->histograms)
		if (text_is((*histogram)->name, name))
			return true;
	return false;
}

static struct error *add_set(struct windows *windows, const char *name,
			     const struct planned_window *planned)
{
	struct recording *recording = windows->tracer->recording;
	AUTO_FREE char *unique = xstrdup(name);

	if (windows->sets.count == WINDOW_SETS_MAX)
		return error_usage("there are more than %d kinds of window", WINDOW_SETS_MAX);
	for (int number = 2; is_taken(recording, unique); number++) {
		free(unique);
		unique = xasprintf("%s#%d", name, number);
	}

	struct watched_set *watched = *vector_push(
		&windows->sets, NEW(struct watched_set, .planned = planned,
				    .keying = planned ? planned->keying : KEYED_BY_VALUE,
				    .durations = recording_histogram(recording, unique)));

	watched->durations->is_duration = true;
	TRY(window_set_init(&watched->set, &windows->table, windows->tracer->runtime,
			    windows->sets.count - 1));
	watched_begin(windows, watched);

	const struct row_recipe *recipe = rows_recipe(windows->tracer, planned);

	watched->set.is_handed_over = recipe;
	if (recipe)
		recipe->table->window = watched->durations->name;
	return NULL;
}

struct error *windows_add_set(struct tracer *tracer, const char *name,
			      const struct window_set **set)
{
	struct windows *windows = tracer_source(tracer, &windows_source);

	TRY(add_set(windows, name, NULL));
	*set = &(*vector_last(&windows->sets))->set;
	return NULL;
}

const struct stream_writer *windows_triggers(const struct tracer *tracer)
{
	const struct windows *windows = tracer_source(tracer, &windows_source);

	return windows->triggers;
}

static struct error *load_windows_and_triggers(struct windows *windows)
{
	const struct window_plan *plan = windows->plan;
	struct tracer *tracer = windows->tracer;
	const struct ring_set *ring_set = windows->window_rings;

	if (plan->has_windows)
		TRY(create_table(windows, ring_set));
	vector_each(planned, &plan->windows) {
		TRY(add_set(windows, planned->name, planned));
		TRY(window_programs_load(windows, *vector_last(&windows->sets)));
	}
	if (!plan->has_triggers)
		return NULL;

	AUTO(format_free)
	struct format *format = window_stream_format(STREAM_TRIGGER, LABEL_STRING);

	tracer->runtime->state->gate_holds = 1;
	TRY(tracer_add_stream(tracer, ring_set, window_stream_name(STREAM_TRIGGER, GROUP_SLOW),
			      format, NULL, &windows->triggers));
	return trigger_programs_load(windows);
}

static struct error *load_off_cpu(struct windows *windows)
{
	TRY(scheduler_load(&windows->scheduler, windows->tracer, &windows->marks));
	for (enum window_stream which = STREAM_BLOCKED; which <= STREAM_RUNNABLE; which++)
		declare(windows, which, windows->scheduler.moves->stream->has_stacks);
	declare(windows, STREAM_NOTE, false);
	return NULL;
}

static struct error *windows_plan(struct tracer *tracer)
{
	const struct window_plan *plan = tracer->plan->windows;

	if (!plan)
		return NULL;

	struct windows *windows = tracer_add_source(tracer, &windows_source, sizeof(*windows));

	windows->tracer = tracer;
	windows->plan = plan;
	if (plan->has_windows || plan->has_triggers)
		windows->window_rings = tracer_add_ring_set(tracer, WINDOW_RING_SIZE);
	if (plan->off_cpu)
		windows->scheduler.rings = tracer_add_ring_set(tracer, RING_USUAL);
	return NULL;
}

static struct error *windows_load(struct source *source)
{
	struct windows *windows = container_of(source, struct windows, source);
	const struct window_plan *plan = windows->plan;

	if (plan->off_cpu || plan->may_share)
		TRY(thread_marks_init(&windows->marks));
	if (plan->has_windows || plan->has_triggers)
		TRY(load_windows_and_triggers(windows));
	return plan->off_cpu ? load_off_cpu(windows) : NULL;
}

static const struct stream *stream_of(const struct stream_writer *writer)
{
	return writer ? writer->stream : NULL;
}

static void windows_add_stages(struct source *source)
{
	struct windows *windows = container_of(source, struct windows, source);
	struct tracer *tracer = source->tracer;
	const struct window_plan *plan = windows->plan;
	struct offcpu_inputs inputs = {
		.scheduling = stream_of(windows->scheduler.moves),
		.notes = stream_of(windows->scheduler.notes),
		.sharing = stream_of(windows->table.sharing),
		.rules = &plan->rules,
		.outcome = &tracer->outcome,
		.cpu_count = tracer->runtime->cpu_count,
		.is_selecting = plan->retains,
	};

	tracer_add_stage(tracer, window_watcher_new(windows));
	if (inputs.scheduling || inputs.sharing)
		tracer_add_stage(tracer, offcpu_new(&inputs));
	goroutines_add_stage(tracer);
	if (plan->retains) {
		windows->retainer = retainer_new(
			plan,
			plan->memory
				?: MAX(MEMORY_FLOOR, MEMORY_PER_CPU * tracer->runtime->cpu_count));
		tracer_add_stage(tracer, windows->retainer);
	}
}

static void windows_free(struct source *source)
{
	struct windows *windows = container_of(source, struct windows, source);

	vector_each(watched, &windows->sets) {
		vector_each(epoch, &(*watched)->epochs)
			judged_set_free(*epoch);
		vector_deinit(&(*watched)->epochs);
		area_deinit(&(*watched)->set.durations);
		free(*watched);
	}
	vector_deinit(&windows->sets);
	free(windows->thinned.events);
	area_deinit(&windows->table.area);
	area_deinit(&windows->marks.area);
	scheduler_deinit(&windows->scheduler);
}

const struct source_ops windows_source = {
	.plan = windows_plan,
	.load = windows_load,
	.add_stages = windows_add_stages,
	.end_epoch = windows_end_epoch,
	.describe_epoch = windows_describe_epoch,
	.free = windows_free,
	.stages_come_last = true,
};
