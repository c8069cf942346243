/* Turns the planned system calls into rules and programs, and reports on them at the end. */
#include "plan/syscalls.h"

#include "base/log.h"
#include "base/text.h"
#include "capture/sources.h"
#include "capture/sources/underway.h"
#include "syscalls/copies.h"

#define TALLIES_BUDGET (16 * MIB)
#define RING_SIZE (32 * MIB) /* a call takes four times the room of a plain event */
#define ROOM_LEAST 512
#define ROOM_BESIDE_STACK_COPY (10 * KIB)
#define SIMILAR_SHOWN 5

struct syscall_source {
	struct source base;
	const struct syscall_plan *plan;
	const struct ring_set *ring_set;
	struct syscall_config config;
	const struct stream_writer *writers[SYSCALL_STREAM_NONE];
	struct area rules;
	struct area tallies;
	VECTOR(const char *) tally_names;
};

static struct syscall_rule *rule_at(const struct syscall_source *source, size_t index)
{
	return (struct syscall_rule *)source->rules.memory + index;
}

static enum syscall_abi abi_at(size_t index)
{
	return index < RULES_PER_ABI ? ABI_NATIVE : ABI_COMPAT;
}

static const struct syscall *syscall_at(size_t index)
{
	return syscall_by_number(abi_at(index), index % RULES_PER_ABI);
}

static bool is_like_a_named_call(const struct syscall_plan *plan, const struct syscall *call)
{
	vector_each(name, &plan->named)
		if (call && syscalls_are_similar(*name, call->name))
			return true;
	return false;
}

static bool touches_paths(const struct syscall_rule *rule)
{
	for (size_t i = 0; i < COPY_STEPS_MAX; i++)
		if (rule->steps[i].kind == COPY_PATH)
			return true;
	return rule->descriptors[0].moments || rule->descriptors[DESCRIPTORS_MAX - 1].moments;
}

static u8 flags_for(const struct syscall_source *source, const struct syscall_rule *rule,
		    u16 traits)
{
	const struct syscall_config *config = &source->config;
	const struct plan *plan = source->base.tracer->plan;
	u8 flags = 0;

	if (config->least_duration || config->only_successes || config->only_failures ||
	    (rule->filter && source->plan->filters.items[rule->filter - 1].needs_result))
		flags |= RULE_DEFERRED;
	if (traits & SYSCALL_EXECS || (traits & SYSCALL_CLOSES && rule->descriptors[0].moments))
		flags |= RULE_FLEETING;
	if (traits & SYSCALL_EXECS)
		flags |= RULE_EXECS;

	/* Behind a filter or a gate, a task may lack a state for other reasons. */
	if (plan->scope.kind != SCOPE_COMMAND && !plan->switches_gate && !rule->filter &&
	    !config->least_duration && !source->plan->sums_in_kernel && !(traits & SYSCALL_FORKS))
		flags |= RULE_ADOPTABLE;
	return flags;
}

/* The calls of both ABIs that have one name share a tally. */
static u16 tally_for(struct syscall_source *source, const char *name)
{
	vector_each(known, &source->tally_names)
		if (text_is(*known, name))
			return known - source->tally_names.items;
	vector_push(&source->tally_names, name);
	return source->tally_names.count - 1;
}

static void write_rule(struct syscall_source *source, size_t index,
		       const struct copy_options *options)
{
	const struct syscall_plan *plan = source->plan;
	const struct syscall *call = syscall_at(index);
	struct syscall_config *config = &source->config;
	struct syscall_rule *rule = rule_at(source, index);
	size_t number = index % RULES_PER_ABI;

	rule->abi = abi_at(index);
	if (!plan->set.has[rule->abi][number]) {
		rule->use = is_like_a_named_call(plan, call) ? RULE_WATCHED : RULE_IGNORED;
		return;
	}

	u64 size = call ? copies_plan(call, syscall_tables[rule->abi].word_size, options, rule) : 0;

	if (config->has_paths && !touches_paths(rule)) {
		rule->use = RULE_WATCHED;
		return;
	}
	rule->use = RULE_SELECTED;
	rule->filter = plan->filter_of[rule->abi][number];
	rule->flags = flags_for(source, rule, call ? call->traits : 0);
	if (plan->sums_in_kernel)
		rule->tally = tally_for(source, call ? call->name : UNKNOWN_CALLS);
	config->adopts |= rule->flags & RULE_ADOPTABLE;
	config->room = MIN(MAX(config->room, size + ROOM_LEAST), SYSCALL_ROOM_MAX);
	config->copies_argv |= rule->list.kind == COPY_ARGV;
	config->copies_vectors |= rule->list.kind == COPY_VECTORS;
}

static struct error *write_rules(struct syscall_source *source)
{
	const struct syscall_plan *plan = source->plan;
	const struct copy_options options = {MIN(plan->options.string_limit, SYSCALL_ROOM_MAX),
					     plan->options.descriptor_paths || plan->paths.count};

	TRY(area_init(&source->rules, "weir_rules", RULE_COUNT * sizeof(struct syscall_rule), 1));
	source->config.argv_limit = argv_limit(&options);
	source->config.copies_descriptors = options.descriptor_paths;
	for (size_t index = 0; index < RULE_COUNT; index++)
		write_rule(source, index, &options);
	return NULL;
}

static struct error *add_tallies(struct syscall_source *source)
{
	u64 count = MAX(source->tally_names.count, 1);
	u32 shards = 1;

	while (shards < source->base.tracer->runtime->cpu_count &&
	       2 * shards * count * sizeof(struct syscall_tally) <= TALLIES_BUDGET)
		shards *= 2;
	source->config.shard_count = shards;
	return area_init(&source->tallies, "weir_tallies", sizeof(struct syscall_tally),
			 count * shards);
}

static struct error *add_writer(struct syscall_source *source, enum syscall_stream kind,
				bool may_have_stacks)
{
	AUTO(format_free) struct format *format = syscall_stream_format(kind);
	struct terms terms = source->plan->terms;

	if (!may_have_stacks)
		terms.call_graph.mode = CALL_GRAPH_NONE;
	return tracer_add_stream(source->base.tracer, source->ring_set, syscall_stream_name(kind),
				 format, &terms, &source->writers[kind]);
}

/* An exit has the stack of its entry, and takes its own only where it may come without one. */
static bool exits_come_alone(const struct syscall_source *source)
{
	for (size_t index = 0; index < RULE_COUNT; index++)
		if (rule_at(source, index)->flags & RULE_DEFERRED)
			return true;
	return source->config.has_paths;
}

static struct error *add_writers(struct syscall_source *source)
{
	struct syscall_config *config = &source->config;

	if (source->plan->sums_in_kernel)
		return add_writer(source, SYSCALL_STREAM_ENTRY, false);
	TRY(add_writer(source, SYSCALL_STREAM_ENTRY, true));
	TRY(add_writer(source, SYSCALL_STREAM_EXIT, exits_come_alone(source)));
	TRY(add_writer(source, SYSCALL_STREAM_SIGNAL, true));
	TRY(add_writer(source, SYSCALL_STREAM_THREAD_END, false));

	/* A record claims all its room before it knows its size. */
	config->room = MIN(MAX(config->room, ROOM_LEAST), source->ring_set->ring_size / 4);
	if (source->writers[SYSCALL_STREAM_ENTRY]->call_graph.mode == CALL_GRAPH_DWARF)
		config->room = MIN(config->room, ROOM_BESIDE_STACK_COPY);
	return NULL;
}

static struct bindings bindings_of(const struct syscall_source *source)
{
	const struct syscall_plan *plan = source->plan;
	const u32 room = source->config.room;
	const u32 sizes[] = {
		[SYSCALL_STREAM_ENTRY] = SYSCALL_ENTRY_SIZE + room,
		[SYSCALL_STREAM_EXIT] = sizeof(struct syscall_record) + room,
		[SYSCALL_STREAM_SIGNAL] = SIGNAL_INFO_SIZE,
		[SYSCALL_STREAM_THREAD_END] = sizeof(int),
	};
	struct bindings bindings = {
		.areas[SYSCALL_AREA_RULES] = &source->rules,
		.areas[SYSCALL_AREA_TALLIES] = plan->sums_in_kernel ? &source->tallies : NULL,
		.splices[SYSCALL_SPLICE_FILTER] = {emit_syscall_filter, &plan->filters},
		.splices[SYSCALL_SPLICE_PATH] = {emit_path_test, &plan->paths},
		.splices[SYSCALL_SPLICE_FILE] = {emit_file_test, &plan->paths},
		.terms = &plan->terms,
	};

	for (enum syscall_stream kind = 0; kind < SYSCALL_STREAM_NONE; kind++)
		bindings.records[kind] =
			(struct record_binding){source->writers[kind], sizes[kind]};
	return bindings;
}

static struct error *load_programs(struct syscall_source *source)
{
	static const struct {
		const char *function, *tracepoint;
	} programs[] = {
		[SYSCALL_STREAM_ENTRY] = {"weir_sys_enter", "sys_enter"},
		[SYSCALL_STREAM_EXIT] = {"weir_sys_exit", "sys_exit"},
		[SYSCALL_STREAM_SIGNAL] = {"weir_signal", "signal_deliver"},
		[SYSCALL_STREAM_THREAD_END] = {"weir_thread_end", "sched_process_exit"},
	};
	size_t count =
		source->plan->options.only_summary ? SYSCALL_STREAM_EXIT + 1 : ARRAY_SIZE(programs);
	const struct bindings bindings = bindings_of(source);
	struct tracer *tracer = source->base.tracer;
	const struct builtin *builtin;

	TRY(tracer_add_builtin(tracer, "syscalls", &source->config, sizeof(source->config),
			       &builtin));
	for (size_t kind = 0; kind < count; kind++) {
		TRY(tracer_load_builtin(tracer, builtin, programs[kind].function,
					programs[kind].tracepoint, &bindings, TURN_USUAL));
		vector_last(&tracer->attachments)->writer = source->writers[kind];
	}
	return NULL;
}

static void report_tallies(struct syscall_source *source)
{
	struct recording *recording = source->base.tracer->recording;
	u32 shards = source->config.shard_count;

	for (size_t i = 0; i < source->tally_names.count; i++) {
		struct syscall_tally sum = {};

		for (u32 shard = 0; shard < shards; shard++) {
			const struct syscall_tally *tally =
				area_copy(&source->tallies, i * shards + shard);

			if (tally->durations.sum)
				histogram_merge(&sum.durations, &tally->durations);
			sum.errors += tally->errors;
		}
		if (!sum.durations.sum)
			continue;

		const char *name = source->tally_names.items[i];
		AUTO_FREE char *durations = xasprintf(SYSCALL_HISTOGRAM_PREFIX "%s", name);
		AUTO_FREE char *errors = xasprintf(SYSCALL_ERRORS_PREFIX "%s", name);
		struct histogram *histogram = recording_histogram(recording, durations);

		histogram->is_duration = true;
		histogram->counts = sum.durations;
		recording_set_total(recording, errors, sum.errors);
	}

	u64 missed = runtime_tally(source->base.tracer->runtime,
				   source->writers[SYSCALL_STREAM_ENTRY]->stream);

	if (missed)
		log_warning(
			"%llu calls are missing from the summary, as the kernel was short of memory",
			missed);
}

static bool has_occurred(const struct syscall_source *source, const char *name)
{
	const struct syscall *native = syscall_find(ABI_NATIVE, name);
	const struct syscall *compat = syscall_find(ABI_COMPAT, name);

	return (native && rule_at(source, native->number)->has_occurred) ||
	       (compat && rule_at(source, RULES_PER_ABI + compat->number)->has_occurred);
}

static void report_absence(struct syscall_source *source, const char *name)
{
	struct buffer text = {};
	size_t similar = 0;

	buffer_printf(&text, "%s was never called", name);
	for (size_t index = 0; index < RULE_COUNT && similar < SIMILAR_SHOWN; index++) {
		const struct syscall *call = syscall_at(index);

		if (call && rule_at(source, index)->has_occurred &&
		    syscalls_are_similar(name, call->name))
			buffer_printf(&text, "%s%s",
				      similar++ ? ", " : "; similar calls that were: ", call->name);
	}
	vector_push(&source->base.tracer->summary, buffer_take(&text));
}

static void syscalls_finish(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, base);

	if (source->plan->sums_in_kernel)
		report_tallies(source);
	vector_each(name, &source->plan->named) {
		const struct syscall *call = syscall_find(ABI_NATIVE, *name);
		bool is_selected = !call || source->plan->set.has[ABI_NATIVE][call->number];

		if (is_selected && !has_occurred(source, *name))
			report_absence(source, *name);
	}
}

static void syscalls_free(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, base);

	area_deinit(&source->rules);
	area_deinit(&source->tallies);
	vector_deinit(&source->tally_names);
}

static struct error *syscalls_plan(struct tracer *tracer)
{
	const struct syscall_plan *plan = tracer->plan->syscalls;
	const struct scope *scope = &tracer->plan->scope;

	if (!plan)
		return NULL;

	struct syscall_source *source =
		tracer_add_source(tracer, &syscalls_source, sizeof(*source));

	source->plan = plan;
	if (!plan->sums_in_kernel)
		source->ring_set = tracer_add_ring_set(tracer, RING_SIZE);
	source->config = (struct syscall_config){
		.least_duration = plan->options.duration,
		.only_successes = plan->options.only_successes,
		.only_failures = plan->options.only_failures,
		.has_paths = plan->paths.count > 0,
		.is_gated = !plan->terms.ungated,
		.shows_first_exec = scope->kind == SCOPE_COMMAND && !scope->has_cpus &&
				    !scope->has_uid && !scope->cgroup,
	};
	return NULL;
}

static struct error *syscalls_load(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, base);

	TRY(write_rules(source));
	TRY(add_writers(source));
	if (source->plan->sums_in_kernel)
		TRY(add_tallies(source));
	return load_programs(source);
}

static void syscalls_add_stages(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, base);
	const struct syscall_config *config = &source->config;

	if (config->adopts && !config->has_paths && !source->plan->options.only_summary)
		underway_add_stage(base->tracer, source->writers[SYSCALL_STREAM_ENTRY]->stream,
				   rule_at(source, 0));
}

const struct source_ops syscalls_source = {
	.plan = syscalls_plan,
	.load = syscalls_load,
	.add_stages = syscalls_add_stages,
	.finish = syscalls_finish,
	.free = syscalls_free,
};
