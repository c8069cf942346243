/* Turns the planned system calls into rules and programs, and reports on them at the end. */
#include "plan/syscalls.h"

#include "base/log.h"
#include "base/text.h"
#include "capture/sources.h"
#include "capture/sources/underway.h"
#include "kernel/privilege.h"
#include "syscalls/copies.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

#define RULE_COUNT (2 * RULES_PER_ABI)
#define TALLIES_BUDGET (16 * MIB)
#define RING_SIZE (32 * MIB) /* a call takes four times the room of a plain event */
#define ROOM_LEAST 512
#define ROOM_BESIDE_STACK_COPY (10 * KIB)
#define SIMILAR_SHOWN 5

struct syscall_source {
	struct source base;
	const struct syscall_plan *plan;
	const struct ring_set *ring_set;
	struct syscall_setup setup;
	struct area rules;
	struct area tallies;
	VECTOR(const char *) tally_names;
};

DEFINE_AUTO(struct btf *, btf__free)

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

/* The kernel frees a task's state with the task. It insists on BTF for such a map. */
static struct error *create_states(int *map)
{
	AUTO(btf__free) struct btf *btf = btf__new_empty();
	int key = btf ? btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED) : -1;
	int value =
		key > 0 ? btf__add_array(btf, key, key, sizeof(struct syscall_state) / sizeof(int))
			: -1;

	if (value < 0 || btf__load_into_kernel(btf))
		return privilege_explain(error_errno(errno, "cannot describe the tasks' states"));

	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC,
		    .btf_fd = btf__fd(btf), .btf_key_type_id = key, .btf_value_type_id = value);

	*map = bpf_map_create(BPF_MAP_TYPE_TASK_STORAGE, "weir_calls", sizeof(int),
			      sizeof(struct syscall_state), 0, &options);
	if (*map < 0)
		return privilege_explain(error_errno(errno, "cannot make a map of task storage"));
	return NULL;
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
	const struct syscall_setup *setup = &source->setup;
	const struct plan *plan = source->base.tracer->plan;
	u8 flags = 0;

	if (setup->least_duration || setup->only_successes || setup->only_failures ||
	    (rule->filter && setup->filters[rule->filter - 1].needs_result))
		flags |= RULE_DEFERRED;
	if (traits & SYSCALL_EXECS || (traits & SYSCALL_CLOSES && rule->descriptors[0].moments))
		flags |= RULE_FLEETING;
	if (traits & SYSCALL_EXECS)
		flags |= RULE_EXECS;

	/* Behind a filter or a gate, a task may lack a state for other reasons. */
	if (plan->scope.kind != SCOPE_COMMAND && !plan->switches_gate && !rule->filter &&
	    !setup->least_duration && !source->plan->sums_in_kernel && !(traits & SYSCALL_FORKS))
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
	struct syscall_setup *setup = &source->setup;
	struct syscall_rule *rule = rule_at(source, index);
	size_t number = index % RULES_PER_ABI;

	rule->abi = abi_at(index);
	if (!plan->set.has[rule->abi][number]) {
		rule->use = is_like_a_named_call(plan, call) ? RULE_WATCHED : RULE_IGNORED;
		return;
	}

	u64 size = call ? copies_plan(call, syscall_tables[rule->abi].word_size, options, rule) : 0;

	if (setup->paths && !touches_paths(rule)) {
		rule->use = RULE_WATCHED;
		return;
	}
	rule->use = RULE_SELECTED;
	rule->filter = plan->filter_of[rule->abi][number];
	rule->flags = flags_for(source, rule, call ? call->traits : 0);
	if (plan->sums_in_kernel)
		rule->tally = tally_for(source, call ? call->name : UNKNOWN_CALLS);
	setup->adopts |= rule->flags & RULE_ADOPTABLE;
	setup->room = MIN(MAX(setup->room, size + ROOM_LEAST), SYSCALL_ROOM_MAX);
	setup->copies_argv |= rule->list.kind == COPY_ARGV;
	setup->copies_vectors |= rule->list.kind == COPY_VECTORS;
}

static struct error *write_rules(struct syscall_source *source)
{
	const struct syscall_plan *plan = source->plan;
	const struct copy_options options = {MIN(plan->options.string_limit, SYSCALL_ROOM_MAX),
					     plan->options.descriptor_paths || plan->paths.count};

	TRY(area_init(&source->rules, "weir_rules", RULE_COUNT * sizeof(struct syscall_rule), 1));
	source->setup.argv_limit = argv_limit(&options);
	source->setup.copies_descriptors = options.descriptor_paths;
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
	source->setup.tallies = &source->tallies;
	source->setup.shard_count = shards;
	return area_init(&source->tallies, "weir_tallies", sizeof(struct syscall_tally),
			 count * shards);
}

static struct error *add_writer(struct syscall_source *source, const struct ring_set *ring_set,
				enum syscall_stream kind, bool may_have_stacks,
				const struct stream_writer **writer)
{
	AUTO(format_free) struct format *format = syscall_stream_format(kind);
	struct terms terms = source->plan->terms;

	if (!may_have_stacks)
		terms.call_graph.mode = CALL_GRAPH_NONE;
	return tracer_add_stream(source->base.tracer, ring_set, syscall_stream_name(kind), format,
				 &terms, writer);
}

static struct error *load_call_program(struct syscall_source *source, const char *tracepoint,
				       void (*emit_program)(struct program *,
							    const struct syscall_setup *),
				       const struct stream_writer *writer)
{
	AUTO_FREE char *name = xasprintf("weir_%s", tracepoint);
	const struct site *site = NULL;

	TRY(tracer_btf_site(source->base.tracer, tracepoint, &site));

	AUTO(program_free)
	struct program *program = program_new(source->base.tracer->runtime, site);

	emit_program(program, &source->setup);
	return tracer_load(source->base.tracer, program, name,
			   (struct attachment){.terms = source->setup.terms, .writer = writer});
}

/* An exit has the stack of its entry, and takes its own only where it may come without one. */
static bool exits_come_alone(const struct syscall_source *source)
{
	for (size_t index = 0; index < RULE_COUNT; index++)
		if (rule_at(source, index)->flags & RULE_DEFERRED)
			return true;
	return source->setup.paths;
}

static struct error *add_writers(struct syscall_source *source)
{
	struct syscall_setup *setup = &source->setup;
	const struct ring_set *ring_set = source->ring_set;

	if (source->plan->sums_in_kernel)
		return add_writer(source, NULL, SYSCALL_STREAM_ENTRY, false, &setup->entries);
	TRY(add_writer(source, ring_set, SYSCALL_STREAM_ENTRY, true, &setup->entries));
	TRY(add_writer(source, ring_set, SYSCALL_STREAM_EXIT, exits_come_alone(source),
		       &setup->exits));
	TRY(add_writer(source, ring_set, SYSCALL_STREAM_SIGNAL, true, &setup->signals));
	TRY(add_writer(source, ring_set, SYSCALL_STREAM_THREAD_END, false, &setup->thread_ends));

	/* A record claims all its room before it knows its size. */
	setup->room = MIN(MAX(setup->room, ROOM_LEAST), ring_set->ring_size / 4);
	if (setup->entries->call_graph.mode == CALL_GRAPH_DWARF)
		setup->room = MIN(setup->room, ROOM_BESIDE_STACK_COPY);
	return NULL;
}

static void report_tallies(struct syscall_source *source)
{
	struct recording *recording = source->base.tracer->recording;
	u32 shards = source->setup.shard_count;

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

	u64 missed = runtime_tally(source->base.tracer->runtime, source->setup.entries->stream);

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

	cleanup_descriptor(&source->setup.states);
	area_deinit(&source->rules);
	area_deinit(&source->tallies);
	vector_deinit(&source->tally_names);
}

static struct error *syscalls_plan(struct tracer *tracer)
{
	const struct syscall_plan *plan = tracer->plan->syscalls;

	if (!plan)
		return NULL;

	struct syscall_source *source =
		tracer_add_source(tracer, &syscalls_source, sizeof(*source));

	source->plan = plan;
	if (!plan->sums_in_kernel)
		source->ring_set = tracer_add_ring_set(tracer, RING_SIZE);
	source->setup = (struct syscall_setup){
		.terms = &plan->terms,
		.rules = &source->rules,
		.states = -1,
		.filters = plan->filters.items,
		.filter_count = plan->filters.count,
		.least_duration = plan->options.duration,
		.only_successes = plan->options.only_successes,
		.only_failures = plan->options.only_failures,
		.paths = plan->paths.count ? &plan->paths : NULL,
	};
	return NULL;
}

static struct error *syscalls_load(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, base);
	struct syscall_setup *setup = &source->setup;

	TRY(create_states(&setup->states));
	TRY(write_rules(source));
	TRY(add_writers(source));
	if (source->plan->sums_in_kernel)
		TRY(add_tallies(source));
	TRY(load_call_program(source, "sys_enter", emit_syscall_entry, setup->entries));
	TRY(load_call_program(source, "sys_exit", emit_syscall_exit, setup->exits));
	if (source->plan->options.only_summary)
		return NULL;
	TRY(load_call_program(source, "signal_deliver", emit_signal_delivery, setup->signals));
	return load_call_program(source, "sched_process_exit", emit_thread_end, setup->thread_ends);
}

static void syscalls_add_stages(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, base);
	const struct syscall_setup *setup = &source->setup;

	if (setup->adopts && !setup->paths && !source->plan->options.only_summary)
		underway_add_stage(base->tracer, setup->entries->stream, rule_at(source, 0));
}

const struct source_ops syscalls_source = {
	.plan = syscalls_plan,
	.load = syscalls_load,
	.add_stages = syscalls_add_stages,
	.finish = syscalls_finish,
	.free = syscalls_free,
};
