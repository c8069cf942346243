/* Keeps the scope up to date as tasks are born and the command starts. It records nothing. */
#include "abi/lineage.h"

#include "capture/sources.h"

static struct error *lineage_plan(struct tracer *tracer)
{
	tracer_add_source(tracer, &lineage_source, sizeof(struct source));
	return NULL;
}

static struct error *lineage_load(struct source *source)
{
	static const struct bindings none;
	struct tracer *tracer = source->tracer;
	const struct scope *scope = &tracer->plan->scope;
	struct lineage_config config = {scope->no_inherit ? HEIRS_THREADS : HEIRS_ALL,
					scope->kind == SCOPE_COMMAND};
	const struct builtin *lineage;

	if (scope->kind == SCOPE_THREADS)
		config.heirs = HEIRS_NONE;
	TRY(tracer_add_builtin(tracer, "lineage", &config, sizeof(config), &lineage));
	if (scope->kind != SCOPE_MACHINE || scope_leaves_out_families(scope))
		TRY(tracer_load_builtin(tracer, lineage, "weir_birth", "task_newtask", &none,
					TURN_SCOPE));
	if (tracer->plan->program)
		TRY(tracer_load_builtin(tracer, lineage, "weir_exec", "sched_process_exec", &none,
					TURN_SCOPE));
	return NULL;
}

const struct source_ops lineage_source = {.plan = lineage_plan, .load = lineage_load};
