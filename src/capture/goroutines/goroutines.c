#include "capture/goroutines/goroutines.h"

#include "base/log.h"
#include "capture/goroutines/run.h"
#include "plan/windows.h"

#define WOKEN_RING_SIZE (2 * MIB)

static struct goroutines *goroutines_of(const struct tracer *tracer)
{
	return tracer_source(tracer, &goroutines_source);
}

struct go_registry *goroutines_registry(const struct tracer *tracer)
{
	return &goroutines_of(tracer)->registry;
}

const struct area *goroutines_area(const struct tracer *tracer)
{
	const struct goroutines *goroutines = goroutines_of(tracer);

	return goroutines->rings ? &goroutines->table : NULL;
}

void goroutines_add_stage(struct tracer *tracer)
{
	if (goroutines_area(tracer))
		tracer_add_stage(tracer, goroutine_stage_new(goroutines_of(tracer)));
}

struct followed_process *goroutines_followed(const struct goroutines *goroutines, u32 pid)
{
	const struct go_process_slot *slot = &goroutines->registry.slots[pid % GO_PROCESS_SLOTS];

	return slot->pid == pid && slot->follower ? goroutines->followed[slot->follower - 1] : NULL;
}

static struct error *load_program(struct goroutines *goroutines)
{
	struct tracer *tracer = goroutines->source.tracer;
	const struct bindings bindings = {{&goroutines->table},
					  {{goroutines->woken, sizeof(struct go_woken)}}};
	const struct builtin *builtin;

	TRY(kernel_require(tracer->plan->kernel, FEATURE_UPROBES));
	goroutines->site = (struct site){
		HOOK_UPROBE, .is_link = kernel_has(tracer->plan->kernel, FEATURE_UPROBE_LINKS),
		.label = "Go's runtime"};
	TRY(tracer_add_builtin(tracer, "goroutines", NULL, 0, &builtin));
	return builtin_load(builtin, "weir_readying", tracer->runtime, &goroutines->site, &bindings,
			    &goroutines->program);
}

/* Most runs meet no Go, so the program is loaded with the first process. */
static void process_found(struct go_registry *registry, struct go_process *process)
{
	struct goroutines *goroutines = container_of(registry, struct goroutines, registry);
	AUTO(error_free)
	struct error *error = goroutines->sought_program ? NULL : load_program(goroutines);

	if (error)
		log_warning("goroutines will lack their wakers: %s", error->message);
	goroutines->sought_program = true;
	process->slot->wish = GO_FOLLOWABLE;
	vector_push(&goroutines->candidates, process);
}

void goroutines_release(struct goroutines *goroutines, struct followed_process *followed)
{
	struct go_process_slot *slot = followed->process->slot;

	goroutines->followed[slot->follower - 1] = NULL;
	slot->follower = 0;
	slot->wish = GO_UNFOLLOWABLE;
	follower_free(followed->follower);
	goroutine_waits_deinit(&followed->waits);
	vector_each(scan, &followed->scans)
		goroutine_scan_deinit(scan);
	vector_deinit(&followed->scans);
	free(followed);
}

static void process_lost(struct go_registry *registry, struct go_process *process)
{
	struct goroutines *goroutines = container_of(registry, struct goroutines, registry);
	struct followed_process *followed = goroutines_followed(goroutines, process->vm.pid);

	if (followed)
		goroutines_release(goroutines, followed);
	vector_each(candidate, &goroutines->candidates)
		if (*candidate == process)
			*candidate = goroutines->candidates.items[--goroutines->candidates.count];
}

static struct error *follow(struct goroutines *goroutines, struct go_process *process,
			    const struct window_streams *streams, struct sink *next)
{
	struct goroutine_table *table = area_copy(&goroutines->table, 0);
	u32 index = 0;

	while (index < GO_FOLLOWED_MAX && goroutines->followed[index])
		index++;
	if (index == GO_FOLLOWED_MAX)
		return error_new("%d processes are followed already", GO_FOLLOWED_MAX);

	struct followed_process *followed = goroutines->followed[index] =
		NEW(struct followed_process, process,
		    .waits = {process->vm.pid, streams, next, vm_marker(&process->vm, "[gc]")});

	goroutines->followed_end = MAX(goroutines->followed_end, index + 1);
	process->slot->follower = index + 1;

	struct error *error =
		follower_start(process, table, &table->followers[index], &goroutines->site,
			       goroutines->program, &followed->follower);

	if (error)
		goroutines_release(goroutines, followed);
	return error;
}

void goroutines_admit(struct goroutines *goroutines, const struct window_streams *streams,
		      struct sink *next)
{
	for (size_t i = goroutines->candidates.count; i--;) {
		struct go_process *process = goroutines->candidates.items[i];

		if (__atomic_load_n(&process->slot->wish, __ATOMIC_RELAXED) != GO_USES_SOCKETS)
			continue;
		goroutines->candidates.items[i] =
			goroutines->candidates.items[--goroutines->candidates.count];

		AUTO(error_free) struct error *error = follow(goroutines, process, streams, next);

		if (!error)
			continue;
		process->slot->wish = GO_UNFOLLOWABLE;
		log_warning("cannot follow the goroutines of process %u: %s", process->vm.pid,
			    error->message);
	}
}

static struct error *goroutines_plan(struct tracer *tracer)
{
	const struct window_plan *plan = tracer->plan->windows;
	struct goroutines *goroutines =
		tracer_add_source(tracer, &goroutines_source, sizeof(*goroutines));

	goroutines->program = -1;
	if (plan && plan->has_requests && plan->off_cpu && plan->retains)
		goroutines->rings = tracer_add_ring_set(tracer, WOKEN_RING_SIZE);
	TRY(area_init(&goroutines->table, "weir_goroutines",
		      goroutines->rings ? sizeof(struct goroutine_table)
					: offsetof(struct goroutine_table, followers),
		      1));
	goroutines->registry.slots =
		((struct goroutine_table *)area_copy(&goroutines->table, 0))->processes;
	tracer->runtime->goroutines = &goroutines->table;
	return NULL;
}

static struct error *goroutines_load(struct source *source)
{
	struct goroutines *goroutines = container_of(source, struct goroutines, source);
	struct tracer *tracer = source->tracer;

	if (!goroutines->rings)
		return NULL;
	goroutines->registry.found = process_found;
	goroutines->registry.lost = process_lost;
	TRY(tracer_add_stream(tracer, goroutines->rings, "weir:readied",
			      &(struct format){.size = FORMAT_PREFIX + sizeof(struct go_woken)},
			      &tracer->plan->windows->off_cpu_terms, &goroutines->woken));
	tracer->recording->streams.items[goroutines->woken->stream->index]->is_internal = true;
	return NULL;
}

static void goroutines_finish(struct source *source)
{
	struct goroutines *goroutines = container_of(source, struct goroutines, source);

	for (u32 i = 0; i < goroutines->followed_end; i++)
		if (goroutines->followed[i])
			follower_stop(goroutines->followed[i]->follower, &source->tracer->summary);
}

/* The language tracker has been freed, and with it every process. */
static void goroutines_free(struct source *source)
{
	struct goroutines *goroutines = container_of(source, struct goroutines, source);

	go_registry_deinit(&goroutines->registry);
	vector_deinit(&goroutines->candidates);
	area_deinit(&goroutines->table);
	cleanup_descriptor(&goroutines->program);
}

const struct source_ops goroutines_source = {
	.plan = goroutines_plan,
	.load = goroutines_load,
	.finish = goroutines_finish,
	.free = goroutines_free,
};
