#include "cli/window_options.h"
#include "base/text.h"
#include "base/units.h"

#include "cli/live.h"
#include "plan/window_request.h"

#include <ctype.h>

static struct window_request *windows_of(struct request *request)
{
	if (!request->windows)
		request->windows = NEW(struct window_request);
	return request->windows;
}

static struct window_option *next_option(struct request *request)
{
	return *vector_push(&windows_of(request)->options, NEW(struct window_option));
}

/* What --key and --label apply to. Before any window, that is the first one. */
static struct window_option *latest_option(struct request *request)
{
	struct window_request *windows = windows_of(request);

	return windows->options.count ? *vector_last(&windows->options) : next_option(request);
}

static struct error *add_window(void *request, const char *value)
{
	struct window_option *option = latest_option(request);

	if (option->functions.count || option->starts.count || option->stops.count)
		option = next_option(request);
	return request_add_selectors(request, &option->functions, value);
}

/* The window that a --start or a --stop belongs to: the latest, unless that has both ends. */
static struct window_option *unpaired_option(struct request *request)
{
	struct window_option *option = latest_option(request);

	if (option->functions.count || (option->starts.count && option->stops.count))
		return next_option(request);
	return option;
}

static struct error *add_start(void *request, const char *value)
{
	return request_add_selectors(request, &unpaired_option(request)->starts, value);
}

static struct error *add_stop(void *request, const char *value)
{
	return request_add_selectors(request, &unpaired_option(request)->stops, value);
}

static struct error *add_trigger(void *request, const char *value)
{
	return request_add_selectors(request, &windows_of(request)->triggers, value);
}

static struct error *set_once(const char **target, const char *value)
{
	if (*target)
		return error_hint(error_usage("this window already has '%s'", *target),
				  "give it after the --window or --start that it belongs to");
	*target = value;
	return NULL;
}

static struct error *set_key(void *request, const char *value)
{
	return set_once(&latest_option(request)->key, value);
}

static struct error *set_label(void *request, const char *value)
{
	return set_once(&latest_option(request)->label, value);
}

static struct error *add_ports(void *request, const char *value)
{
	struct window_request *windows = windows_of(request);
	AUTO_FREE char *list = xstrdup(value);

	for (char *rest = list, *item; (item = strsep(&rest, ","));) {
		u64 port;

		TRY(parse_number(item, &port));
		if (!port || port > UINT16_MAX)
			return error_usage("a port is from 1 to %d, and not %s", UINT16_MAX, item);
		if (windows->port_count == REQUEST_PORTS_MAX)
			return error_usage("at most %d ports can be named", REQUEST_PORTS_MAX);
		windows->ports[windows->port_count++] = port;
	}
	return NULL;
}

static struct error *parse_percentile(const char *text, double *percentile)
{
	char *end;

	*percentile = strtod(text + 1, &end);
	if (!isdigit((u8)text[1]) || *end || !(*percentile > 0 && *percentile < 100))
		return error_hint(error_usage("'%s' is not a percentile", text),
				  "write one above p0 and below p100, such as p99 or p99.9");
	return NULL;
}

static struct error *set_slower_than(void *request, const char *value)
{
	struct window_request *windows = windows_of(request);

	windows->has_threshold = true;
	windows->slowness.is_automatic = text_is(value, "auto");
	if (windows->slowness.is_automatic)
		return NULL;
	if (tolower((u8)*value) == 'p')
		return parse_percentile(value, &windows->slowness.percentile);
	if (text_ends_with(value, "%"))
		return error_hint(
			error_usage("'%s' could be the share that is kept or the rest", value),
			"p99 keeps the slowest 1%%");
	return parse_duration(value, &windows->slowness.duration);
}

static struct error *set_slowest(void *request, const char *value)
{
	windows_of(request)->has_threshold = true;
	return set_positive(&windows_of(request)->slowness.count, value);
}

static struct error *set_window_scope(void *request, const char *value)
{
	size_t index;

	TRY(parse_choice(value, (const char *const[]){"thread", "related", "all", NULL}, &index));
	windows_of(request)->scope = WINDOW_SCOPE_THREAD + index;
	return NULL;
}

static struct error *set_baseline(void *request, const char *value)
{
	windows_of(request)->has_baseline = true;
	return parse_number(value, &windows_of(request)->baseline);
}

static struct error *set_before(void *request, const char *value)
{
	windows_of(request)->has_margins = true;
	return parse_duration(value, &windows_of(request)->before);
}

static struct error *set_after(void *request, const char *value)
{
	windows_of(request)->has_margins = true;
	return parse_duration(value, &windows_of(request)->after);
}

static struct error *set_off_cpu(void *request, const char *value)
{
	windows_of(request)->off_cpu = TRISTATE_ON;
	return NULL;
}

static struct error *set_no_off_cpu(void *request, const char *value)
{
	windows_of(request)->off_cpu = TRISTATE_OFF;
	return NULL;
}

static struct error *set_limit(void *request, const char *value)
{
	return set_positive_duration(&windows_of(request)->limit, value);
}

static struct error *set_capacity(void *request, const char *value)
{
	return set_positive(&windows_of(request)->capacity, value);
}

static struct error *set_memory(void *request, const char *value)
{
	return parse_size(value, &windows_of(request)->memory);
}

struct error *request_default_to_slow_requests(struct request *request)
{
	struct window_request *windows = windows_of(request);

	if (!windows->has_threshold)
		TRY(set_slower_than(request, "auto"));
	vector_each(option, &windows->options)
		if ((*option)->functions.count || (*option)->starts.count || (*option)->stops.count)
			return NULL;
	return add_window(request, REQUEST_WINDOW);
}

const struct option window_options[] = {
	{0, "window", "PROBE",
	 "time each call of a function, each %request, or each turn of a %loop", add_window},
	{0, "port", "N,...", "time only the requests that come to these TCP ports", add_ports},
	{0, "start", "PROBE", "begin a window here", add_start},
	{0, "stop", "PROBE", "end it here", add_stop},
	{0, "key", "KEY", "pair --start and --stop by thread (default), global, or an expression",
	 set_key},
	{0, "label", "EXPR", "name each window by a number or string taken at its begin",
	 set_label},
	{0, "window-limit", "DURATION", "give up on a window that is open this long (default 30s)",
	 set_limit},
	{0, "max-windows", "N", "make room for this many open windows (default 10000)",
	 set_capacity},
	{},
};

const struct option retention_options[] = {
	{0, "slower-than", "TIME",
	 "keep only windows this slow: a duration, a percentile such as p99, or auto",
	 set_slower_than},
	{0, "slowest", "N", "keep only the N slowest windows", set_slowest},
	{0, "window-scope", "WHOSE", "keep a window's own thread, those related to it too, or all",
	 set_window_scope},
	{0, "baseline", "N", "also keep N random other windows for comparison (default 100)",
	 set_baseline},
	{0, "trigger", "PROBE", "keep the time around each hit of this probe, and around SIGUSR2",
	 add_trigger},
	{0, "before", "DURATION", "keep this much before each trigger and kept window", set_before},
	{0, "after", "DURATION", "keep this much after them", set_after},
	{0, "max-memory", "SIZE", "hold at most this much while it is unknown what to keep",
	 set_memory},
	{0, "off-cpu", NULL, "record blocked and runnable time (the default with windows)",
	 set_off_cpu},
	{0, "no-off-cpu", NULL, "leave the scheduler alone", set_no_off_cpu},
	{},
};
