#include "plan/syscalls.h"

#include "base/text.h"
#include "expr/expression.h"
#include "plan/parts.h"

#include <limits.h>

static const struct syscall_request default_options = {.string_limit = STRING_LIMIT_DEFAULT};

struct syscall_request *request_syscalls(struct request *request)
{
	if (!request->syscalls)
		request->syscalls = xmemdup(&default_options, sizeof(default_options));
	return request->syscalls;
}

struct error *syscall_request_check(const struct syscall_request *options)
{
	if (options->only_successes && options->only_failures)
		return error_usage("--success and --failure exclude each other");
	vector_each(path, &options->paths)
		if (strlen(*path) >= PATH_MAX)
			return error_usage("a path has fewer than %d bytes", PATH_MAX);
	return NULL;
}

static struct syscall_plan *syscalls_of(struct plan *plan)
{
	if (!plan->syscalls) {
		plan->syscalls = xcalloc(1, sizeof(*plan->syscalls));
		plan->syscalls->options = *(plan->request->syscalls ?: &default_options);
	}
	return plan->syscalls;
}

void syscall_plan_free(struct syscall_plan *syscalls)
{
	if (!syscalls)
		return;
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++)
		for (size_t number = 0; number < RULES_PER_ABI; number++)
			free(syscalls->filter_texts[abi][number]);
	vector_deinit(&syscalls->named);
	strings_deinit(&syscalls->paths);
	vector_deinit(&syscalls->filters);
	probes_deinit(&syscalls->filtered);
	free(syscalls);
}

/* One pair of programs and streams serves all the calls, so a term on one item goes for all. */
static struct error *take_terms(struct terms *shared, const struct selector *selector)
{
	const struct terms *terms = &selector->terms;

	if (terms->name || terms->period || terms->frequency || terms->maps.count)
		return error_hint(error_usage("%s: system calls take only the terms call-graph, "
					      "no-inherit, ungated and unscoped",
					      selector->spelling),
				  "a tracepoint such as syscalls:sys_enter_read takes the others");
	if (terms->call_graph.mode)
		shared->call_graph = terms->call_graph;
	shared->no_inherit |= terms->no_inherit;
	shared->ungated |= terms->ungated;
	shared->unscoped |= terms->unscoped;
	return NULL;
}

/* A call that several items select is wanted if any of them wants it. */
static void take_filter(struct syscall_plan *syscalls, const char *filter)
{
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++) {
		for (size_t number = 0; number < RULES_PER_ABI; number++) {
			if (!syscalls->latest.set.has[abi][number])
				continue;

			char **text = &syscalls->filter_texts[abi][number];
			AUTO_FREE char *earlier = TAKE(*text);

			if (!syscalls->set.has[abi][number] ||
			    (earlier && filter && text_is(earlier, filter)))
				*text = xstrdup(filter);
			else if (earlier && filter)
				*text = xasprintf("(%s) || (%s)", earlier, filter);
		}
	}
}

static void take_pattern(struct syscall_plan *syscalls, const char *filter)
{
	struct syscall_pattern *pattern = &syscalls->latest;

	if (pattern->is_negated && !syscalls->has_items) {
		struct syscall_set excluded = pattern->set;

		syscall_set_fill(&pattern->set);
		take_filter(syscalls, filter);
		pattern->set = excluded;
	} else if (!pattern->is_negated) {
		take_filter(syscalls, filter);
		if (pattern->name)
			vector_push(&syscalls->named, pattern->name);
	}
	syscall_set_apply(&syscalls->set, pattern, !syscalls->has_items);
	syscalls->has_items = true;
}

struct error *syscall_plan_claim(struct plan *plan, const struct selector *selector, bool *claimed)
{
	const char *spelling = selector->spelling;
	struct syscall_pattern pattern = {};

	/* A call that is counted, or that gets more fields, is a probe like any other. */
	if (selector->fields.count && (strchr("%!", *spelling) || text_after(spelling, "trace=")))
		return error_usage("%s: --field takes calls by name or glob", spelling);
	if (plan->request->mode == MODE_STAT &&
	    (strchr("%!", *spelling) || text_after(spelling, "trace=")))
		return error_hint(
			error_usage("%s: weir stat takes calls by name or glob", spelling),
			"weir trace --summary -e '%s' counts and times these", spelling);
	if (plan->request->mode == MODE_STAT || sampler_find(spelling) || selector->fields.count)
		return NULL;
	if (plan->syscalls)
		pattern = plan->syscalls->latest;
	TRY(syscall_pattern_parse(spelling, selector->follows_comma, CALLS_OF_THIS_MACHINE,
				  &pattern));
	if (plan->syscalls || pattern.names_calls)
		syscalls_of(plan)->latest = pattern;
	*claimed = pattern.names_calls;
	if (!*claimed)
		return NULL;
	take_pattern(plan->syscalls, selector->filter);
	return take_terms(&plan->syscalls->terms, selector);
}

/* Parses TEXT for the native call of that NUMBER, at its entry unless it needs the result. */
static struct error *add_filter(struct plan *plan, u32 number, const char *text)
{
	struct syscall_plan *syscalls = plan->syscalls;
	struct syscall_filter filter = {};

	TRY(probe_resolve_syscall(plan->resolver, number, true, &syscalls->filtered));
	TRY(expression_parse(*vector_last(&syscalls->filtered), text, EXPRESSION_CONDITION,
			     &filter.condition));
	filter.needs_result = expression_uses(filter.condition, "retval") ||
			      expression_uses(filter.condition, "ret");
	if (!filter.needs_result) {
		TRY(probe_resolve_syscall(plan->resolver, number, false, &syscalls->filtered));
		TRY(expression_parse(*vector_last(&syscalls->filtered), text, EXPRESSION_CONDITION,
				     &filter.condition));
	}
	vector_push(&syscalls->filters, filter);
	return NULL;
}

static bool uses_arguments(const struct expression *condition)
{
	for (char name[] = "arg1"; name[3] <= '0' + SYSCALL_ARGUMENTS_MAX; name[3]++)
		if (expression_uses(condition, name))
			return true;
	return false;
}

/* A filter that names no argument suits every call, so it is parsed for one that has none. */
static bool add_common_filter(struct plan *plan, const char *text)
{
	AUTO(error_free)
	struct error *error = add_filter(plan, syscall_find(ABI_NATIVE, "getpid")->number, text);

	return !error;
}

/* Settles every call whose filter is TEXT. Those that lack a field of it cannot pass it. */
static struct error *plan_filter(struct plan *plan, const char *text)
{
	struct syscall_plan *syscalls = plan->syscalls;
	size_t count_before = syscalls->filters.count;
	bool is_common = add_common_filter(plan, text);
	bool suits_any_abi =
		is_common && !uses_arguments(vector_last(&syscalls->filters)->condition);
	AUTO(error_free) struct error *refusal = NULL;

	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++) {
		for (size_t number = 0; number < RULES_PER_ABI; number++) {
			char **own = &syscalls->filter_texts[abi][number];
			bool *is_selected = &syscalls->set.has[abi][number];

			if (!*own || !text_is(*own, text))
				continue;
			free(TAKE(*own));
			*is_selected &= abi == ABI_NATIVE || suits_any_abi;
			*is_selected &= is_common || syscall_by_number(abi, number);
			if (*is_selected && !is_common) {
				struct error *error = add_filter(plan, number, text);

				*is_selected = !error;
				refusal = error_first(refusal, error);
			}
			syscalls->filter_of[abi][number] =
				*is_selected ? syscalls->filters.count : 0;
		}
	}
	return syscalls->filters.count > count_before ? NULL : TAKE(refusal);
}

static struct error *plan_filters(struct plan *plan)
{
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++) {
		for (size_t number = 0; number < RULES_PER_ABI; number++) {
			AUTO_FREE char *text = xstrdup(plan->syscalls->filter_texts[abi][number]);

			if (text)
				TRY(plan_filter(plan, text));
		}
	}
	return NULL;
}

/* The path without links or dots, as the kernel knows it. Its last part need not exist yet. */
static char *canonical_path(const char *path)
{
	const char *slash = strrchr(path, '/');
	AUTO_FREE char *folder = slash ? xstrndup(path, slash - path + 1) : xstrdup(".");
	AUTO_FREE char *real_folder = realpath(folder, NULL);
	char *real = realpath(path, NULL);

	if (real || !real_folder)
		return real;
	return xasprintf("%s/%s", text_is(real_folder, "/") ? "" : real_folder,
			 slash ? slash + 1 : path);
}

static void plan_paths(struct syscall_plan *syscalls)
{
	vector_each(path, &syscalls->options.paths) {
		AUTO_FREE char *canonical = canonical_path(*path);

		vector_push(&syscalls->paths, xstrdup(*path));
		if (canonical && !text_is(canonical, *path))
			vector_push(&syscalls->paths, TAKE(canonical));
	}
}

/*
 * The kernel's trampolines for user probes make these calls, and the program knows nothing of it.
 */
static void leave_out_trampolines(struct syscall_plan *syscalls)
{
	for (const char *const *name = (const char *[]){"uretprobe", "uprobe", NULL}; *name;
	     name++) {
		const struct syscall *call = syscall_find(ABI_NATIVE, *name);
		bool is_named = false;

		vector_each(named, &syscalls->named)
			is_named |= text_is(*named, *name);
		if (call && !is_named)
			syscalls->set.has[ABI_NATIVE][call->number] = false;
	}
}

/* `weir trace` shows every call unless it is asked for other events alone. */
static bool implies_all_calls(const struct plan *plan)
{
	const struct request *request = plan->request;

	return request->mode == MODE_TRACE && (!request->events.count || request->syscalls ||
					       (plan->switches_gate && !plan->events.count));
}

struct error *syscall_plan_complete(struct plan *plan)
{
	const struct request *request = plan->request;

	if (!plan->syscalls && implies_all_calls(plan))
		syscall_set_fill(&syscalls_of(plan)->set);
	if (!plan->syscalls && request->syscalls)
		return error_hint(
			error_usage("an option is about system calls, but none is selected"),
			"add -e %%syscalls, or name some, as in -e openat%s",
			request->syscalls->duration ? "; the length of a run is --for" : "");
	if (!plan->syscalls)
		return NULL;

	struct syscall_plan *syscalls = plan->syscalls;

	TRY(syscall_request_check(&syscalls->options));
	TRY(plan_filters(plan));
	plan_paths(syscalls);
	leave_out_trampolines(syscalls);

	/* Paths are matched in records, and retention chooses among them. */
	syscalls->sums_in_kernel = syscalls->options.only_summary && !syscalls->paths.count &&
				   !request->windows && !plan->uses_trigger;
	return NULL;
}
