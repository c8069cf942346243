#include "plan/windows.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "plan/parts.h"

#define DEFAULT_BASELINE 100
#define DEFAULT_CAPACITY 10000
#define DEFAULT_LIMIT (30 * SECOND)
#define DEFAULT_TRIGGER_BEFORE SECOND
/* A followed thread's sleep is reported when it runs again, which a CPU quota can put off. */
#define FOLLOWING_LATENESS (250 * MILLISECOND)
#define CAPACITY_MAX 1000000

static struct error *check_option(const struct window_option *option)
{
	if (option->starts.count && !option->stops.count)
		return error_hint(
			error_usage("--start %s has no --stop", option->starts.items[0].spelling),
			"to time a function from its entry to its return, use --window");
	if (option->stops.count && !option->starts.count)
		return error_usage("--stop %s has no --start", option->stops.items[0].spelling);
	if (option->key && !option->starts.count &&
	    !(option->functions.count && text_is(option->key, "thread")))
		return error_hint(error_usage("--key needs --start and --stop"),
				  "--window always pairs an entry with its own thread's return");
	if (!option->starts.count && !option->functions.count)
		return error_usage("--label needs --window, or --start and --stop");
	return NULL;
}

/* The first option given that means nothing without windows, or NULL. */
static const char *option_about_windows(const struct window_request *request)
{
	if (request->has_threshold)
		return request->slowness.count ? "--slowest" : "--slower-than";
	if (request->scope)
		return "--window-scope";
	if (request->limit)
		return "--window-limit";
	return request->capacity ? "--max-windows" : NULL;
}

static struct error *check_request(const struct plan *plan, const struct window_request *request)
{
	const char *dependent = option_about_windows(request);

	vector_each(option, &request->options)
		TRY(check_option(*option));
	if (dependent && !request->options.count && !plan->uses_windows)
		return error_hint(
			error_usage("%s needs a window, and there is none", dependent),
			"add --window PROBE, --start with --stop, or a scriptlet that begins one");
	if (request->baseline && !request->has_threshold)
		return error_usage("--baseline needs a threshold: --slower-than or --slowest");
	if (plan->request->mode != MODE_RECORD && (request->slowness.count || request->baseline))
		return error_hint(
			error_usage("%s needs a file, as its choice is known only at the end",
				    request->baseline ? "--baseline" : "--slowest"),
			"use weir record");
	if (request->limit && request->limit < request->slowness.duration)
		return error_usage(
			"no window can be slower than %s if --window-limit ends it at %s",
			show_duration(request->slowness.duration).text,
			show_duration(request->limit).text);
	if (request->capacity > CAPACITY_MAX)
		return error_usage("--max-windows is at most %s", show_count(CAPACITY_MAX).text);
	return NULL;
}

static u32 label_size_of(const struct planned_window *window)
{
	if (!window->has_label)
		return 0;
	return window->label_type == LABEL_STRING ? WINDOW_LABEL_SIZE : sizeof(u64);
}

static void plan_table(struct window_plan *windows, const struct plan *plan,
		       const struct window_request *request)
{
	bool has_one_type = !plan->uses_windows;

	windows->has_windows = windows->windows.count || plan->uses_windows;
	windows->may_share = plan->uses_windows || windows->windows.count > 1;
	vector_each(window, &windows->windows) {
		windows->may_share |= window->keying == KEYED_BY_VALUE && !windows->has_requests;
		has_one_type &= window->label_type == windows->windows.items[0].label_type;
		windows->label_size = MAX(windows->label_size, label_size_of(window));
	}
	if (has_one_type && windows->windows.count)
		windows->label_type = windows->windows.items[0].label_type;
	windows->capacity = request->capacity ?: DEFAULT_CAPACITY;
	windows->limit = request->limit ?: MAX(DEFAULT_LIMIT, 2 * request->slowness.duration);
}

static void plan_retention(struct window_plan *windows, const struct plan *plan,
			   const struct window_request *request)
{
	struct margins margins = {request->before, request->after};
	enum mode mode = plan->request->mode;

	windows->has_triggers =
		windows->triggers.count || plan->uses_trigger || request->has_margins;
	windows->retains = mode != MODE_STAT &&
			   (request->has_threshold || request->scope || windows->has_triggers);
	/* A request is known to have ended only later, and the retainer puts it in its place. */
	windows->retains |= windows->has_requests && mode != MODE_STAT &&
			    (mode == MODE_RECORD || plan->events.count || plan->syscalls);
	windows->slowness = request->slowness;
	if (request->has_threshold && mode == MODE_RECORD)
		windows->baseline = request->has_baseline ? request->baseline : DEFAULT_BASELINE;
	windows->rules = (struct keep_rules){request->scope, margins, margins};
	if (!request->has_margins)
		windows->rules.trigger.before = DEFAULT_TRIGGER_BEFORE;
	windows->memory = request->memory;
}

static bool keeps_all_threads(const struct window_plan *windows, const struct plan *plan)
{
	bool any_is_unbound = plan->uses_windows;

	vector_each(window, &windows->windows)
		any_is_unbound |= window->keying != KEYED_BY_THREAD && !windows->has_requests;
	return windows->rules.scope ? windows->rules.scope == WINDOW_SCOPE_ALL : any_is_unbound;
}

/*
 * Before the tracepoint sched_exit_tp, the first thing to run in a task that resumes is a function.
 * Finding it takes a while, so only requests, whose threads are all merely followed, pay for that.
 */
static void find_resumption(struct window_plan *windows, const struct plan *plan)
{
	SCOPED(probes_deinit) probe_vector probes = {};

	if (!windows->has_requests || kernel_has_tracepoint(plan->kernel, RETURN_TRACEPOINT))
		return;
	probe_resolve_quietly(plan->resolver, "finish_task_switch", &probes);
	if (probes.count == 1) {
		windows->resumption = *vector_push(&windows->probes, probes.items[0]);
		probes.count = 0;
	}
}

static void plan_following(struct window_plan *windows, const struct plan *plan)
{
	windows->follows_all =
		windows->off_cpu && windows->has_windows && windows->retains &&
		(windows->has_requests || windows->rules.scope != WINDOW_SCOPE_THREAD);
	if (!windows->follows_all)
		return;
	windows->lateness = MAX(windows->lateness, FOLLOWING_LATENESS);
	find_resumption(windows, plan);
}

/* Only what explains a window's time pays for copies of the stack: samples, sleepers and wakers. */
static void plan_recording(struct window_plan *windows, struct plan *plan,
			   const struct window_request *request)
{
	const struct request *whole = plan->request;
	bool is_record = whole->mode == MODE_RECORD;
	struct call_graph stacks = whole->call_graph;

	if (!whole->call_graph_is_explicit && is_record)
		stacks.mode = CALL_GRAPH_DWARF;
	if (windows->has_windows)
		plan->sampler_call_graph = stacks;
	if (windows->has_windows && whole->call_graph.mode)
		plan->call_graph = stacks;
	windows->off_cpu = request->off_cpu ? request->off_cpu == TRISTATE_ON
					    : windows->has_windows && is_record;
	windows->off_cpu_terms.call_graph = stacks;
	windows->off_cpu_of_all =
		!windows->has_windows || windows->has_triggers || keeps_all_threads(windows, plan);
	windows->may_share &= is_record;

	/* Counting is for getting to know a program, so there a window hides no hit. */
	plan->switches_gate |= windows->has_windows && whole->mode != MODE_STAT;
	plan->wants_sampler |= windows->has_triggers && !plan->events.count && !plan->syscalls;
}

struct error *window_plan_complete(struct plan *plan)
{
	static const struct window_request nothing;
	const struct window_request *request = plan->request->windows ?: &nothing;

	if (request == &nothing && !plan->uses_windows && !plan->uses_trigger)
		return NULL;
	TRY(check_request(plan, request));
	plan->windows = NEW(struct window_plan);
	TRY(window_plan_find_probes(plan, request));
	plan_table(plan->windows, plan, request);
	plan_retention(plan->windows, plan, request);
	plan_recording(plan->windows, plan, request);
	plan_following(plan->windows, plan);
	return NULL;
}

void window_plan_free(struct window_plan *windows)
{
	if (!windows)
		return;
	vector_each(window, &windows->windows) {
		free(window->name);
		vector_deinit(&window->begins);
		vector_deinit(&window->ends);
	}
	vector_deinit(&windows->windows);
	vector_deinit(&windows->triggers);
	probes_deinit(&windows->probes);
	free(windows);
}
