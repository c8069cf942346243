/* The options that add to the probe or the window before them: --field, --by and its kin. */
#include "cli/row_options.h"

#include "base/text.h"
#include "base/units.h"
#include "event/window.h"
#include "expr/expression.h"
#include "plan/window_request.h"

#include <fnmatch.h>

#define KEYS_MAX (1 << 20)

static struct error *require_probe(const struct request *request)
{
	return request->latest
		       ? NULL
		       : error_usage("it applies to the probe before it, and there is none");
}

static struct error *add_field(void *target, const char *value)
{
	struct request *request = target;

	TRY(require_probe(request));
	if (fnmatch("[A-Za-z_]*([A-Za-z0-9_])=[!=]*", value, FNM_EXTMATCH))
		return error_hint(error_usage("'%s' is not of the form NAME=EXPR", value),
				  "write it as in path=str(arg1)");
	if (request->latest != &request->events)
		return error_hint(error_usage("only the probes of -e have fields"),
				  "--label names a window");
	for (size_t i = request->latest_from; i < request->events.count; i++)
		TRY(add_text(&request->events.items[i].fields, value));
	return NULL;
}

const struct option field_options[] = {
	{0, "field", "NAME=EXPR", "add a number or a string to each hit of the probe before it",
	 add_field},
	{},
};

/* The items from FIRST on share their rows' options. The settings last for the process. */
static struct row_request *rows_of(selector_vector *selectors, size_t first)
{
	struct row_request *rows = selectors->items[first].rows ?: NEW(struct row_request);

	for (size_t i = first; i < selectors->count; i++)
		selectors->items[i].rows = rows;
	return rows;
}

/* Those of a window with two ends are kept with its --start. */
static struct error *latest_rows(struct request *request, struct row_request **rows)
{
	TRY(require_probe(request));
	if (request->windows) {
		vector_each(each, &request->windows->options) {
			struct window_option *option = *each;

			if (request->latest != &option->starts && request->latest != &option->stops)
				continue;
			if (!option->starts.count)
				return error_usage("give it after the window's --start");
			*rows = rows_of(&option->starts, 0);
			return NULL;
		}
	}
	*rows = rows_of(request->latest, request->latest_from);
	return NULL;
}

static struct error *add_keys(void *target, const char *value)
{
	struct row_request *rows = NULL;

	TRY(latest_rows(target, &rows));
	return expressions_split(value, &rows->keys);
}

static struct error *set_once(const char **expression, const char *value)
{
	if (*expression)
		return error_hint(error_usage("this probe already has '%s'", *expression),
				  "name the probe again for a second table");
	return set_text(expression, value);
}

static struct error *set_sum(void *target, const char *value)
{
	struct row_request *rows = NULL;

	return latest_rows(target, &rows) ?: set_once(&rows->sum, value);
}

static struct error *set_histogram(void *target, const char *value)
{
	struct row_request *rows = NULL;

	return latest_rows(target, &rows) ?: set_once(&rows->histogram, value);
}

static struct error *set_top(void *target, const char *value)
{
	struct row_request *rows = NULL;

	return latest_rows(target, &rows) ?: set_positive(&rows->top, value);
}

static struct error *set_max_keys(void *target, const char *value)
{
	TRY(set_positive(target, value));
	return *(u64 *)target > KEYS_MAX
		       ? error_usage("it is at most %s", show_count(KEYS_MAX).text)
		       : NULL;
}

const struct option row_options[] = {
	{0, "by", "EXPR,...",
	 "a row for each value at the probe or window before it; also ustack, kstack, label",
	 add_keys},
	{0, "sum", "EXPR", "add this up in each row", set_sum},
	{0, "hist", "EXPR", "a histogram of this in each row", set_histogram},
	{0, "top", "N", "show the N largest rows (default 20, and all in JSON)", set_top},
	{0, "max-keys", "N", "make room for this many keys (default 131072)", set_max_keys,
	 offsetof(struct request, max_keys)},
	{},
};

static void put_label(struct row_request *rows, const char *label)
{
	bool is_used = false;

	vector_each(key, &rows->keys) {
		if (!text_is(*key, "label"))
			continue;
		free(*key);
		*key = xstrdup(label);
		is_used = true;
	}
	if (!is_used)
		vector_push(&rows->keys, xstrdup(label));
}

void row_options_take_labels(struct request *request)
{
	if (!request->windows)
		return;
	vector_each(each, &request->windows->options) {
		struct window_option *option = *each;
		selector_vector *begins =
			option->starts.count ? &option->starts : &option->functions;

		if (option->label && begins->count &&
		    !text_is(begins->items[0].spelling, REQUEST_WINDOW))
			put_label(rows_of(begins, 0), TAKE(option->label));
	}
}
