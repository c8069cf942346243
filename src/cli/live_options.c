/* The options that choose events, scope and sampling. Each sets part of a struct request. */
#include "cli/live.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define RING_SIZE_MAX (256 * MIB)
#define IN_REQUEST(member) offsetof(struct request, member)

static struct error *add_events(void *target, const char *value)
{
	struct request *request = target;

	return request_add_selectors(request, &request->events, value);
}

/* A second filter on one probe narrows the first. */
static struct error *add_filter(void *target, const char *value)
{
	struct request *request = target;

	if (!request->latest)
		return error_usage("it applies to the probe before it, and there is none");
	for (size_t i = request->latest_from; i < request->latest->count; i++) {
		char **filter = &request->latest->items[i].filter;
		AUTO_FREE char *earlier = *filter;

		*filter = earlier ? xasprintf("(%s) && (%s)", earlier, value) : xstrdup(value);
	}
	return NULL;
}

static struct error *set_returns(void *target, const char *value)
{
	size_t index;

	TRY(parse_choice(value, (const char *[]){"auto", "uretprobe", "instructions", NULL},
			 &index));
	*(enum returns *)target = index;
	return NULL;
}

const struct option event_options[] = {
	{'e', "event", "EVENT,...",
	 "a sampler, tracepoint, system call, function, marker or scriptlet", add_events},
	{0, "ev", "EVENT,...", NULL, add_events},
	{0, "filter", "EXPR", "keep the hits of the probe before it for which EXPR holds",
	 add_filter},
	{0, "returns", "HOW", "probe user functions' returns by uretprobe or on their instructions",
	 set_returns, IN_REQUEST(returns)},
	{0, "for", "DURATION", "end after this long", set_positive_duration, IN_REQUEST(duration)},
	{},
};

/* Given twice, a list grows. The settings last for the process. */
static struct error *add_to_list(void *target, const char *value)
{
	const char **list = target;

	*list = *list ? xasprintf("%s,%s", *list, value) : value;
	return NULL;
}

const struct option scope_options[] = {
	{'p', "pid", "PID,...", "watch running processes and their descendants", add_to_list,
	 IN_REQUEST(pids)},
	{'t', "tid", "TID,...", "watch running threads", add_to_list, IN_REQUEST(tids)},
	{'a', "all-cpus", NULL, "watch the whole machine", set_flag, IN_REQUEST(all)},
	{'C', "cpu", "LIST", "only on these CPUs, such as 0,2-5", add_to_list, IN_REQUEST(cpus)},
	{'G', "cgroup", "PATH", "only in this cgroup and below it", set_text, IN_REQUEST(cgroup)},
	{'u', "uid", "USER", "only the tasks of this user", set_text, IN_REQUEST(user)},
	{0, "no-inherit", NULL, "leave out child processes", set_flag, IN_REQUEST(no_inherit)},
	{0, "run-as", "USER", "run the command as this user", set_text, IN_REQUEST(run_as)},
	{},
};

static struct error *set_stacks(void *target, const char *value)
{
	struct call_graph *call_graph = target;

	call_graph->mode = call_graph->mode ?: CALL_GRAPH_FP;
	return NULL;
}

static struct error *set_call_graph(void *target, const char *value)
{
	struct request *request = target;

	request->call_graph_is_explicit = true;
	return call_graph_parse(value, &request->call_graph);
}

static struct error *set_sampling(void *target, const char *value)
{
	size_t index;

	TRY(parse_choice(value, (const char *[]){"on", "off", NULL}, &index));
	*(enum tristate *)target = index ? TRISTATE_OFF : TRISTATE_ON;
	return NULL;
}

/* A bare number counts pages. */
static struct error *set_ring_size(void *target, const char *value)
{
	u64 wanted, *size = target;

	if (value[strspn(value, "0123456789 ")]) {
		TRY(set_size(&wanted, value));
	} else {
		TRY(set_positive(&wanted, value));
		wanted = MIN(wanted, RING_SIZE_MAX) * getpagesize();
	}
	if (wanted > RING_SIZE_MAX)
		return error_usage("a ring can have at most %s", show_size(RING_SIZE_MAX).text);
	for (*size = getpagesize(); *size < wanted;)
		*size *= 2;
	return NULL;
}

static struct error *set_frequency(void *target, const char *value)
{
	AUTO_FREE char *most = text_is(value, "max") ? file_read_text(PERF_RATE_LIMIT_PATH) : NULL;
	AUTO_FREE char *number = xstrdup(most ?: value);
	char *unit = strcasestr(number, "hz");

	if (unit && !unit[strlen("hz")])
		*unit = '\0';
	return set_positive(target, number);
}

const struct option sampling_options[] = {
	{'F', "freq", "HZ", "samples a second (default 4000, and for weir why 499)", set_frequency,
	 IN_REQUEST(frequency)},
	{'c', "count", "N", "one sample for every N events", set_positive, IN_REQUEST(period)},
	{'g', "stacks", NULL, "record call chains", set_stacks, IN_REQUEST(call_graph)},
	{0, "call-graph", "fp|dwarf[,BYTES]",
	 "record call chains by frame pointers, or by unwinding", set_call_graph},
	{0, "sampling", "on|off", "whether the gate starts open", set_sampling,
	 IN_REQUEST(sampling)},
	{'m', "mmap-pages", "PAGES", "the size of each ring, per CPU and per channel",
	 set_ring_size, IN_REQUEST(ring_size)},
	{},
};
