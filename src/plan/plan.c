#include "plan/plan.h"

#include "base/file.h"
#include "base/log.h"
#include "kernel/child.h"
#include "kernel/privilege.h"
#include "plan/parts.h"
#include "plan/scope.h"
#include "plan/windows.h"

#include <errno.h>

static struct error *find_command(struct plan *plan)
{
	const struct request *request = plan->request;

	if (!request->command[0])
		return request->run_as ? error_usage("--run-as needs a command to run") : NULL;
	plan->program = file_find_program(request->command[0]);
	if (!plan->program)
		return child_refusal(request->command[0], errno);
	return request->run_as ? identity_find(request->run_as, &plan->run_as) : NULL;
}

bool planned_event_is_sampler(const struct planned_event *event)
{
	return event->probes.items[0]->sampler;
}

static struct error *check_frequency(u64 frequency)
{
	u64 limit = frequency ? perf_rate_limit() : 0;

	if (frequency <= limit)
		return NULL;
	return error_hint(error_usage("%llu Hz is more than the %llu Hz that the kernel allows",
				      frequency, limit),
			  "lower it, or raise the sysctl kernel.perf_event_max_sample_rate");
}

static struct error *check_terms(const struct planned_event *event)
{
	const struct selector *selector = event->selector;
	const struct terms *terms = &selector->terms;

	if (terms->maps.count)
		return error_usage("%s: only a scriptlet has maps to set", selector->spelling);
	if (terms->frequency && !planned_event_is_sampler(event))
		return error_hint(
			error_usage("%s: only a sampler has a frequency", selector->spelling),
			"/period=N/ keeps every Nth hit");
	if (planned_event_is_sampler(event) &&
	    !sampler_is_everywhere(event->probes.items[0]->sampler))
		log_warning("only some of this machine's cores can sample %s", selector->spelling);
	if (terms->name && event->probes.count > 1)
		return error_usage("%s: one name cannot go to %zu events", selector->spelling,
				   event->probes.count);
	return check_frequency(terms->frequency);
}

static struct error *add_event(struct plan *plan, const struct selector *selector)
{
	struct planned_event *event = vector_push(&plan->events, {selector});

	TRY(probe_resolve(plan->resolver, selector->spelling, &event->probes));
	return check_terms(event);
}

static struct error *plan_selector(struct plan *plan, const struct selector *selector)
{
	bool claimed = false;

	TRY(scriptlet_plan_claim(plan, selector, &claimed));
	if (claimed && (selector->fields.count || selector->rows))
		return error_usage("%s: %s goes with a probe, and a scriptlet writes what it likes",
				   selector->spelling, selector->rows ? "a table" : "--field");
	if (!claimed)
		TRY(syscall_plan_claim(plan, selector, &claimed));
	return claimed ? NULL : add_event(plan, selector);
}

static bool lacks_sampler(const struct plan *plan)
{
	const struct request *request = plan->request;

	vector_each(event, &plan->events)
		if (planned_event_is_sampler(event))
			return false;
	return request->frequency ||
	       (request->mode == MODE_RECORD &&
		(!request->events.count || plan->switches_gate || plan->wants_sampler));
}

static bool can_sample_cycles(void)
{
	if (sampler_is_everywhere(sampler_find("cycles")))
		return true;
	log_note("no hardware counter for cycles here, so sampling cpu-clock instead");
	return false;
}

/* A sample of cycles stands for no set time, which a window's budget needs. */
static struct error *add_default_sampler(struct plan *plan)
{
	bool has_windows = plan->windows && plan->windows->has_windows;

	plan->default_sampler.spelling =
		!has_windows && can_sample_cycles() ? "cycles" : "cpu-clock";
	return add_event(plan, &plan->default_sampler);
}

/* What `perf stat` counts, as far as this machine can. */
static struct error *add_counters(struct plan *plan)
{
	static const char *const names[] = {"task-clock",  "context-switches", "cpu-migrations",
					    "page-faults", "cycles",	       "instructions",
					    "branches",	   "branch-misses"};
	const struct request *request = plan->request;

	if (request->cgroup || request->user ||
	    (request->cpus && plan->scope.kind != SCOPE_MACHINE))
		return error_hint(
			error_usage("the processor's counters cannot be limited like that"),
			"name a probe with -e, or a function to time with --window");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO(error_free) struct error *absence = sampler_require(sampler_find(names[i]));

		if (!absence)
			vector_push(&plan->counters, sampler_find(names[i]));
	}
	return NULL;
}

static struct error *plan_events(struct plan *plan)
{
	const struct request *request = plan->request;

	if (request->mode == MODE_STAT && !request->events.count && !request->windows)
		TRY(add_counters(plan));
	vector_each(selector, &request->events)
		TRY(plan_selector(plan, selector));
	TRY(scriptlet_plan_complete(plan));
	TRY(syscall_plan_complete(plan));
	TRY(window_plan_complete(plan));
	return lacks_sampler(plan) ? add_default_sampler(plan) : NULL;
}

static void make_resolver(struct plan *plan)
{
	const struct scope *scope = &plan->scope;

	if (scope->kind == SCOPE_MACHINE && scope->cgroup)
		procfs_cgroup_processes(scope->cgroup, &plan->members);

	const id_vector *running = plan->members.count ? &plan->members : &scope->ids;

	plan->target = (struct probe_target){
		.program = running->count ? NULL : plan->program,
		.pids = running->items,
		.pid_count = running->count,
		.returns = plan->request->returns,
	};
	plan->resolver = resolver_new(plan->kernel, &plan->target);
}

struct error *plan_new(const struct request *request, struct kernel *kernel, struct plan **result)
{
	AUTO(plan_free)
	struct plan *plan =
		NEW(struct plan, .request = request, .kernel = kernel,
		    .call_graph = request->call_graph, .sampler_call_graph = request->call_graph);

	if (request->frequency && request->period)
		return error_usage("-F and -c exclude each other");
	TRY(check_frequency(request->frequency));
	TRY(scope_init(&plan->scope, request));
	TRY(find_command(plan));
	TRY(privilege_require() ?: privilege_require_unlocked());

	make_resolver(plan);
	TRY(plan_events(plan));
	*result = TAKE(plan);
	return NULL;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	window_plan_free(plan->windows);
	syscall_plan_free(plan->syscalls);
	scriptlet_plan_free(plan->scriptlets);
	vector_each(event, &plan->events)
		probes_deinit(&event->probes);
	vector_deinit(&plan->events);
	vector_deinit(&plan->counters);
	if (plan->resolver)
		resolver_free(plan->resolver);
	vector_deinit(&plan->members);
	identity_free(plan->run_as);
	free(plan->program);
	scope_deinit(&plan->scope);
	free(plan);
}
