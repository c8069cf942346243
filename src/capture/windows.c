#include "capture/windows.h"

#include "abi/scheduler.h"
#include "base/text.h"
#include "capture/offcpu.h"
#include "capture/retainer.h"
#include "capture/sources.h"
#include "capture/window_run.h"
#include "codegen/scheduler.h"

#define WINDOW_RING_SIZE (2 * MIB)
#define MEMORY_FLOOR (40 * MIB)
#define MEMORY_PER_CPU (8 * MIB) /* a fifth of a second of samples with their stacks */

static const struct terms no_stacks = {.call_graph.mode = CALL_GRAPH_NONE};

static struct error *add_internal_outlet(struct rig *rig, const struct lane *lane, const char *name,
					 u32 size, const struct terms *terms,
					 const struct outlet **outlet)
{
	TRY(rig_add_outlet(rig, lane, name, &(struct format){.size = FORMAT_PREFIX + size}, terms,
			   outlet));
	rig->recording->streams.items[(*outlet)->stream->index]->is_internal = true;
	return NULL;
}

static void declare(struct windows *windows, enum window_stream which, bool has_stacks)
{
	const struct window_plan *plan = windows->plan;

	for (enum window_group group = 0; group <= (plan->baseline ? GROUP_BASELINE : GROUP_SLOW);
	     group++)
		if (window_stream_name(which, group))
			window_stream_declare(windows->rig->recording, which, group,
					      plan->label_type)
				->has_stacks |= has_stacks;
}

static struct error *create_table(struct windows *windows, const struct lane *lane)
{
	const struct window_plan *plan = windows->plan;
	struct window_table *table = &windows->table;
	struct rig *rig = windows->rig;

	TRY(window_table_init(table, rig->runtime, plan->capacity, plan->label_size));
	if (plan->off_cpu || plan->may_share)
		table->marks = &windows->marks;
	if (!lane)
		return NULL;
	declare(windows, STREAM_WINDOW, false);
	declare(windows, STREAM_SAMPLES, false);
	if (plan->may_share) {
		declare(windows, STREAM_SHARED, false);
		TRY(add_internal_outlet(rig, lane, "weir:sharing", 1, &no_stacks, &table->sharing));
	}
	return add_internal_outlet(rig, lane, "weir:ended", window_facts_size(table), &no_stacks,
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
	struct recording *recording = windows->rig->recording;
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
	judge_init(&watched->judge, &windows->plan->slowness, windows->plan->baseline);
	return window_set_init(&watched->set, &windows->table, windows->rig->runtime,
			       windows->sets.count - 1);
}

struct error *windows_add_set(struct rig *rig, const char *name, const struct window_set **set)
{
	TRY(add_set(rig->windows, name, NULL));
	*set = &(*vector_last(&rig->windows->sets))->set;
	return NULL;
}

const struct outlet *windows_triggers(const struct rig *rig)
{
	return rig->windows->triggers;
}

static struct error *load_windows_and_triggers(struct windows *windows)
{
	const struct window_plan *plan = windows->plan;
	struct rig *rig = windows->rig;
	const struct lane *lane = NULL;

	TRY(rig_add_bounded_lane(rig, WINDOW_RING_SIZE, &lane));
	if (plan->has_windows)
		TRY(create_table(windows, lane));
	vector_each(planned, &plan->windows) {
		TRY(add_set(windows, planned->name, planned));
		TRY(window_programs_load(windows, *vector_last(&windows->sets)));
	}
	if (!plan->has_triggers)
		return NULL;

	AUTO(format_free)
	struct format *format = window_stream_format(STREAM_TRIGGER, LABEL_STRING);

	rig->runtime->state->gate_holds = 1;
	TRY(rig_add_outlet(rig, lane, window_stream_name(STREAM_TRIGGER, GROUP_SLOW), format, NULL,
			   &windows->triggers));
	return trigger_programs_load(windows);
}

static struct error *load_scheduler_program(struct windows *windows,
					    const struct scheduler_watch *watch,
					    const char *tracepoint, scheduler_emitter *emit_program)
{
	struct rig *rig = windows->rig;
	const struct site *site = NULL;

	TRY(rig_btf_site(rig, tracepoint, &site));

	AUTO(program_free) struct program *program = program_new(rig->runtime, site);

	emit_program(program, watch);
	return rig_load(rig, program, "weir_off_cpu", NULL, NULL);
}

/* A kernel that lacks one of these pairs has no such interrupts, or wakes nobody from them. */
static struct error *load_interrupt_programs(struct windows *windows, struct scheduler_watch watch)
{
	for (watch.hook = interrupt_hooks; watch.hook->name; watch.hook++) {
		AUTO_FREE char *entry = xasprintf("%s_entry", watch.hook->name);
		AUTO_FREE char *leaving = xasprintf("%s_exit", watch.hook->name);
		const struct site *site = NULL;
		AUTO(error_free) struct error *absence = rig_btf_site(windows->rig, entry, &site);

		if (absence)
			continue;
		TRY(load_scheduler_program(windows, &watch, entry, emit_interrupt_entry_program));
		TRY(load_scheduler_program(windows, &watch, leaving, emit_interrupt_exit_program));
	}
	return NULL;
}

static struct error *load_off_cpu(struct windows *windows)
{
	struct rig *rig = windows->rig;
	const struct lane *lane = NULL;

	TRY(rig_add_lane(rig, &lane));
	TRY(add_internal_outlet(rig, lane, "weir:scheduler", sizeof(struct scheduling),
				&windows->plan->off_cpu_terms, &windows->scheduling));
	for (enum window_stream which = STREAM_BLOCKED; which <= STREAM_RUNNABLE; which++)
		declare(windows, which, windows->scheduling->stream->has_stacks);
	TRY(area_init(&windows->cpu_notes, "weir_cpu_notes", sizeof(struct cpu_notes),
		      rig->runtime->cpu_count));

	struct outlet bare = {windows->scheduling->stream, lane, no_stacks.call_graph};
	struct scheduler_watch watch = {&windows->marks, &windows->cpu_notes, windows->scheduling,
					&bare, windows->plan->off_cpu_of_all};

	TRY(load_scheduler_program(windows, &watch, "sched_switch", emit_switch_program));
	TRY(load_scheduler_program(windows, &watch, "sched_waking", emit_waking_program));
	return load_interrupt_programs(windows, watch);
}

struct error *windows_load(struct rig *rig)
{
	const struct window_plan *plan = rig->plan->windows;

	if (!plan)
		return NULL;

	struct windows *windows = rig->windows = NEW(struct windows, rig, plan);

	if (plan->off_cpu || plan->may_share)
		TRY(thread_marks_init(&windows->marks));
	if (plan->has_windows || plan->has_triggers)
		TRY(load_windows_and_triggers(windows));
	return plan->off_cpu ? load_off_cpu(windows) : NULL;
}

static const struct stream *stream_of(const struct outlet *outlet)
{
	return outlet ? outlet->stream : NULL;
}

struct error *windows_add_stages(struct rig *rig)
{
	struct windows *windows = rig->windows;

	if (!windows)
		return NULL;

	const struct window_plan *plan = windows->plan;
	struct offcpu_inputs inputs = {
		stream_of(windows->scheduling), stream_of(windows->table.sharing), &plan->rules,
		&rig->outcome.stopped,		rig->runtime->cpu_count,	   plan->retains};

	rig_add_stage(rig, window_watcher_new(windows));
	if (inputs.scheduling || inputs.sharing)
		rig_add_stage(rig, offcpu_new(&inputs));
	if (plan->retains) {
		windows->retainer = retainer_new(
			plan,
			plan->memory
				?: MAX(MEMORY_FLOOR, MEMORY_PER_CPU * rig->runtime->cpu_count));
		rig_add_stage(rig, windows->retainer);
	}
	return NULL;
}

void windows_free(struct windows *windows)
{
	if (!windows)
		return;
	vector_each(watched, &windows->sets) {
		judge_deinit(&(*watched)->judge);
		area_deinit(&(*watched)->set.durations);
		free(*watched);
	}
	vector_deinit(&windows->sets);
	area_deinit(&windows->table.area);
	area_deinit(&windows->marks.area);
	area_deinit(&windows->cpu_notes);
	free(windows);
}
