#include "base/log.h"
#include "base/text.h"
#include "plan/windows.h"

#include <sys/syscall.h>

#define LOOP "%loop"

static struct error *check_terms(const struct selector *selector)
{
	const struct terms *terms = &selector->terms;

	if (terms->period || terms->frequency || terms->ungated || terms->maps.count ||
	    terms->call_graph.mode)
		return error_usage("%s: a window or a trigger takes only the terms name=, "
				   "no-inherit and unscoped",
				   selector->spelling);
	return NULL;
}

/* Moves PROBES into the plan, and adds an edge for each. */
static struct error *add_edges(struct window_plan *plan, const struct selector *selector,
			       probe_vector *probes, edge_vector *edges)
{
	size_t first = edges->count;

	vector_each(probe, probes) {
		vector_push(&plan->probes, *probe);
		vector_push(edges, {*probe, selector});
	}
	probes->count = 0;
	for (struct window_edge *edge = edges->items + first; edge < edges->items + edges->count;
	     edge++)
		if (edge->probe->sampler)
			return error_hint(
				error_usage("%s is a sampler, and marks no moment in a program",
					    selector->spelling),
				"name a function, a system call, a tracepoint or a USDT marker");
	return check_terms(selector);
}

static struct error *parse_filters(edge_vector *edges)
{
	vector_each(edge, edges)
		if (edge->selector->filter)
			TRY(expression_parse(edge->probe, edge->selector->filter,
					     EXPRESSION_CONDITION, &edge->filter));
	return NULL;
}

static struct error *find_edges(struct plan *plan, const selector_vector *selectors,
				edge_vector *edges)
{
	vector_each(selector, selectors) {
		SCOPED(probes_deinit) probe_vector probes = {};

		if (text_is(selector->spelling, LOOP) ||
		    text_is(selector->spelling, REQUEST_WINDOW))
			return error_usage("%s is a whole window, and goes with --window",
					   selector->spelling);
		TRY(probe_resolve(plan->resolver, selector->spelling, &probes));
		TRY(add_edges(plan->windows, selector, &probes, edges));
	}
	return parse_filters(edges);
}

static enum label_type type_of(const struct expression *expression)
{
	if (expression_is_string(expression))
		return LABEL_STRING;
	return expression_is_signed(expression) ? LABEL_SIGNED : LABEL_UNSIGNED;
}

static struct error *parse_at(const struct window_edge *edge, const char *option, const char *text,
			      const struct expression *first, const struct expression **expression)
{
	TRY(error_prefix(expression_parse(edge->probe, text, EXPRESSION_ANY, expression),
			 "%s at %s", option, edge->probe->spelling));
	if (first && expression_is_string(first) != expression_is_string(*expression))
		return error_usage("%s %s is a string at some probes and a number at others",
				   option, text);
	return NULL;
}

static struct error *parse_labels(struct planned_window *window, const char *text)
{
	if (!text)
		return NULL;
	vector_each(edge, &window->begins)
		TRY(parse_at(edge, "--label", text, window->begins.items[0].label, &edge->label));
	window->has_label = true;
	window->label_type = type_of(window->begins.items[0].label);
	return NULL;
}

static struct error *parse_keys(struct planned_window *window, const char *text)
{
	if (!text || text_is(text, "thread"))
		return NULL;
	window->keying = text_is(text, "global") ? KEYED_GLOBALLY : KEYED_BY_VALUE;
	if (window->keying == KEYED_GLOBALLY)
		return NULL;
	vector_each(edge, &window->begins)
		TRY(parse_at(edge, "--key", text, window->begins.items[0].key, &edge->key));
	vector_each(edge, &window->ends)
		TRY(parse_at(edge, "--key", text, window->begins.items[0].key, &edge->key));
	return NULL;
}

static struct planned_window *add_window(struct window_plan *plan, enum window_source source,
					 const struct selector *selector, const char *spelling)
{
	return vector_push(&plan->windows,
			   {xstrdup(selector->terms.name ?: spelling), source, selector});
}

/* Calls that share a thread without nesting are told apart by their goroutine or their frame. */
static void choose_keying(struct planned_window *window)
{
	const struct probe *probe = window->begins.items[0].probe;

	if (probe->stack != STACK_FIXED)
		window->keying = KEYED_BY_VALUE;
	if (probe->stack == STACK_GOROUTINE)
		window->goroutine_function = probe->function;
	if (probe->stack == STACK_SWITCHED)
		log_note("%s may run in coroutines, so a recursive call is a window of its own",
			 window->name);
}

static struct error *plan_call(struct plan *plan, const struct selector *selector,
			       const char *label, const char *spelling,
			       const struct window_edge ends[2])
{
	struct planned_window *window =
		add_window(plan->windows, text_is(spelling, LOOP) ? SOURCE_LOOP : SOURCE_CALL,
			   selector, spelling);

	vector_push(&window->begins, ends[0]);
	vector_push(&window->ends, ends[1]);
	choose_keying(window);
	TRY(parse_filters(&window->begins));
	return parse_labels(window, label);
}

static struct error *resolve_ends(struct resolver *resolver, const char *spelling,
				  probe_vector *begins, probe_vector *ends)
{
	if (!text_is(spelling, LOOP))
		return probe_resolve_pair(resolver, spelling, begins, ends);
	/* One of a loop's calls stands for all, so that expressions have `retval` and arguments. */
	TRY(probe_resolve_syscall(resolver, SYS_epoll_pwait, true, begins));
	TRY(probe_resolve_syscall(resolver, SYS_epoll_pwait, false, ends));
	begins->items[0]->sites.items[0].is_one_call = false;
	ends->items[0]->sites.items[0].is_one_call = false;
	return NULL;
}

static struct error *plan_calls(struct plan *plan, const struct selector *selector,
				const char *label)
{
	SCOPED(probes_deinit) probe_vector entries = {}, returns = {};
	SCOPED(vector_deinit) edge_vector begins = {}, ends = {};

	TRY(resolve_ends(plan->resolver, selector->spelling, &entries, &returns));
	TRY(add_edges(plan->windows, selector, &entries, &begins));
	TRY(add_edges(plan->windows, selector, &returns, &ends));
	for (size_t i = 0; i < begins.count; i++) {
		bool is_as_typed = begins.count == 1 && !text_is_glob(selector->spelling);

		TRY(plan_call(plan, selector, label,
			      is_as_typed ? selector->spelling : begins.items[i].probe->spelling,
			      (struct window_edge[]){begins.items[i], ends.items[i]}));
	}
	return NULL;
}

static struct error *plan_requests(struct window_plan *plan, const struct selector *selector,
				   const struct window_option *option)
{
	if (plan->has_requests)
		return error_usage("%s is given twice", REQUEST_WINDOW);
	if (selector->filter || option->label || option->key)
		return error_hint(
			error_usage("%s takes no --filter, --label or --key", REQUEST_WINDOW),
			"--port narrows it, and 'weir report --label' chooses by its labels");

	struct planned_window *window = add_window(plan, SOURCE_REQUEST, selector, REQUEST_WINDOW);

	window->keying = KEYED_BY_VALUE;
	window->has_label = true;
	plan->has_requests = true;
	plan->lateness = REQUEST_LATENESS;
	return check_terms(selector);
}

static bool are_same(const edge_vector *begins, const edge_vector *ends)
{
	if (begins->count != ends->count)
		return false;
	for (size_t i = 0; i < begins->count; i++) {
		const struct window_edge *begin = &begins->items[i], *end = &ends->items[i];

		if (!text_is(begin->probe->spelling, end->probe->spelling) ||
		    !text_is(begin->selector->filter ?: "", end->selector->filter ?: ""))
			return false;
	}
	return true;
}

static struct error *plan_pair(struct plan *plan, const struct window_option *option)
{
	const struct selector *first = option->starts.items;
	struct planned_window *window =
		add_window(plan->windows, SOURCE_PAIR, first, first->spelling);

	TRY(find_edges(plan, &option->starts, &window->begins));
	TRY(find_edges(plan, &option->stops, &window->ends));
	if (are_same(&window->begins, &window->ends)) {
		window->source = SOURCE_FRAME;
		window->ends.count = 0;
	}
	TRY(parse_keys(window, option->key));
	return parse_labels(window, option->label);
}

struct error *window_plan_find_probes(struct plan *plan, const struct window_request *request)
{
	vector_each(each, &request->options) {
		const struct window_option *option = *each;

		vector_each(selector, &option->functions)
			TRY(text_is(selector->spelling, REQUEST_WINDOW)
				    ? plan_requests(plan->windows, selector, option)
				    : plan_calls(plan, selector, option->label));
		if (option->starts.count)
			TRY(plan_pair(plan, option));
	}
	if (request->port_count && !plan->windows->has_requests)
		return error_usage("--port needs --window %s", REQUEST_WINDOW);
	return find_edges(plan, &request->triggers, &plan->windows->triggers);
}
