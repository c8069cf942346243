#include "output/trace/trace.h"

#include "base/log.h"
#include "cli/commands.h"
#include "cli/row_options.h"
#include "cli/syscall_options.h"
#include "kernel/downstream.h"
#include "perfdata/reader.h"
#include "plan/syscalls.h"
#include "symbols/unwind/unwinder.h"

#include <sys/stat.h>

struct settings {
	struct request request;
	const char *input;
	const char *output;
	bool json;
	bool only_summary;
	bool with_summary;
	bool is_redundant; /* an option of strace's that asks for what is done anyway */
	u64 max_stack;
	enum trace_clock clock;
};

#define AT(member) offsetof(struct settings, member)

static struct error *set_clock(void *target, const char *value)
{
	size_t index;

	TRY(parse_choice(value, (const char *[]){"start", "day", "epoch", NULL}, &index));
	*(enum trace_clock *)target = index;
	return NULL;
}

static struct error *set_clock_of_day(void *target, const char *value)
{
	return set_clock(target, "day");
}

static struct error *set_clock_since_epoch(void *target, const char *value)
{
	return set_clock(target, "epoch");
}

static struct error *set_stack_traces(void *target, const char *value)
{
	struct request *request = target;

	request->call_graph_is_explicit = true;
	return call_graph_parse("dwarf", &request->call_graph);
}

static struct error *refuse_socket_details(void *target, const char *value)
{
	return error_hint(
		error_usage("weir does not look up the addresses of a descriptor's socket"),
		"-y shows paths, and connect, accept and bind show their addresses");
}

static const struct option view_options[] = {
	{'o', "output", "FILE", "print to FILE; - is standard output", set_text, AT(output)},
	{'i', "input", "FILE", "print a recording instead; - is standard input", set_text,
	 AT(input)},
	{0, "json", NULL, "print one JSON object a line", set_flag, AT(json)},
	{'c', "summary", NULL, "print only each call's count, errors and times", set_flag,
	 AT(only_summary)},
	{0, "summary-only", NULL, NULL, set_flag, AT(only_summary)},
	{0, "with-summary", NULL, "print the calls and then that table", set_flag,
	 AT(with_summary)},
	{0, "max-stack", "N", "print the innermost N frames of each call chain", set_positive,
	 AT(max_stack)},
	{'f', "follow-forks", NULL, "as in strace; children are followed anyway", set_flag,
	 AT(is_redundant)},
	{0, "clock", "start|day|epoch", "what times count from; -tt is day and -ttt is epoch",
	 set_clock, AT(clock)},
	{0, "-tt", NULL, NULL, set_clock_of_day, AT(clock)},
	{0, "-ttt", NULL, NULL, set_clock_since_epoch, AT(clock)},
	{0, "-yy", NULL, NULL, refuse_socket_details},
	{'k', "stack-traces", NULL, "as in strace: --call-graph dwarf", set_stack_traces,
	 AT(request)},
	{'T', "syscall-times", NULL, NULL, set_flag, AT(is_redundant)},
	{'r', "relative-timestamps", NULL, NULL, set_flag, AT(is_redundant)},
	{},
};

static struct trace_options view_options_from(const struct settings *settings)
{
	return (struct trace_options){
		.is_json = settings->json,
		.has_calls = !settings->only_summary,
		.has_summary = settings->only_summary || settings->with_summary,
		.max_frames = settings->max_stack ?: SIZE_MAX,
		.clock = settings->clock,
	};
}

/* What among the options needs a running system, or NULL. */
static const char *live_option_in(const struct request *request, char **command)
{
	if (command[0])
		return "a command";
	if (request->all || request->pids || request->tids || request->cpus || request->cgroup ||
	    request->user || request->no_inherit || request->run_as || request->duration)
		return "a scope or --for";
	if (request->windows || request->scriptlets || request->frequency || request->period ||
	    request->sampling)
		return "an option for windows, scriptlets or sampling";
	if (request->syscalls && request->syscalls->paths.count)
		return "--path";
	vector_each(selector, &request->events)
		if (selector->filter || selector->fields.count)
			return selector->filter ? "--filter" : "--field";
	return NULL;
}

static struct error *choose_calls(const struct request *request, struct call_choice *choice)
{
	const struct syscall_request *options = request->syscalls;
	struct syscall_pattern pattern = {};

	if (!request->events.count)
		syscall_set_fill(&choice->set);
	vector_each(selector, &request->events) {
		TRY(syscall_pattern_parse(selector->spelling, selector->follows_comma,
					  CALLS_OF_ANY_MACHINE, &pattern));
		if (!pattern.names_calls)
			return error_prefix(syscall_unknown(selector->spelling),
					    "with -i, -e chooses among system calls");
		syscall_set_apply(&choice->set, &pattern, selector == request->events.items);
	}
	if (!options)
		return NULL;
	choice->least_duration = options->duration;
	choice->only_successes = options->only_successes;
	choice->only_failures = options->only_failures;
	return syscall_request_check(options);
}

static bool is_same_file(const char *path, const char *other)
{
	struct stat one, two;

	return other && !stat(path, &one) && !stat(other, &two) && S_ISREG(one.st_mode) &&
	       one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

static struct error *replay(const struct settings *settings, char **command)
{
	const char *live_option = live_option_in(&settings->request, command);
	struct trace_options options = view_options_from(settings);
	SCOPED(trace_stream_deinit) struct trace_stream stream = {};
	AUTO(reader_free) struct reader *reader = NULL;
	struct call_choice choice = {};

	if (live_option)
		return error_hint(
			error_usage("-i reads a recording, so it cannot take %s", live_option),
			"give that to 'weir record'");
	if (is_same_file(settings->input, settings->output))
		return error_usage("the output would replace the recording %s", settings->input);
	TRY(choose_calls(&settings->request, &choice));
	TRY(reader_open(settings->input, &reader));
	TRY(trace_stream_init(&stream, settings->output, STDOUT_FILENO));
	options.choice = &choice;

	AUTO(sink_free) struct sink *view = trace_view_new(&options, &stream);
	AUTO(sink_free) struct sink *unwinder = unwinder_new(view);

	TRY(reader_replay(reader, unwinder));
	if (!syscall_streams_find(reader_recording(reader)).of_kind[SYSCALL_STREAM_ENTRY])
		log_note(
			"the recording has no system calls; 'weir record -e %%syscalls' records them");
	return NULL;
}

static struct error *announce(struct sink *sink, const struct recording *recording)
{
	TRY(sink_begin(sink->next, recording));
	log_note("tracing; press Ctrl-C to stop");
	return NULL;
}

static struct error *trace_live(struct settings *settings, char **command, int *status)
{
	static const struct sink_ops announcing = {.begin = announce};
	struct request *request = &settings->request;
	struct trace_options options = view_options_from(settings);
	SCOPED(trace_stream_deinit) struct trace_stream stream = {};
	SCOPED(live_deinit) struct live live = {};

	if (options.has_summary)
		request_syscalls(request)->only_summary = settings->only_summary;
	if (settings->max_stack && !request->call_graph.mode)
		request->call_graph.mode = CALL_GRAPH_FP;
	TRY(trace_stream_init(&stream, settings->output,
			      command[0] ? STDERR_FILENO : STDOUT_FILENO));
	if (options.has_calls && (!command[0] || request->all || request->pids))
		downstream_find(stream.output.fd, &request->spared);
	TRY(live_init(&live, request, MODE_TRACE, command));

	AUTO(sink_free) struct sink *view = trace_view_new(&options, &stream);
	struct sink announcer = {&announcing, view};

	TRY(live_run(&live, command[0] ? view : &announcer, status));

	/* To a closed pipe nothing more is said. */
	if (!stream.is_closed || stream.output.is_abandoned)
		live_print_summary(&live, NULL);
	return NULL;
}

static struct error *run(void *untyped, char **command, int *status)
{
	struct settings *settings = untyped;

	return settings->input ? replay(settings, command) : trace_live(settings, command, status);
}

const struct command trace_command = {
	.name = "trace",
	.summary = "print system calls and events as they happen",
	.operands = "[--] [COMMAND...]",
	.examples = "# Every system call of a command and its children\n"
		    "weir trace -- ls -l\n"
		    "# The files that it looks for and does not find\n"
		    "weir trace -e %file --failure -- git status\n"
		    "# A running process's slow calls, with descriptors' paths and call chains\n"
		    "weir trace -p 1234 --duration 10ms -y --call-graph dwarf\n"
		    "# Calls, errors and times, summed in the kernel\n"
		    "weir trace --summary -- tar cf /dev/null /etc\n"
		    "# Record now, read later\n"
		    "weir record -e %syscalls -- make && weir trace -i perf.data\n",
	.groups =
		(const struct option_group[]){
			{"View", view_options},
			{"System calls", strace_options},
			{"Events", event_options},
			{"Fields", field_options},
			{"Scope", scope_options},
			{"Sampling", sampling_options},
			{"Scriptlets", scriptlet_options},
			{"Windows", window_options},
			{"Keeping only what matters", retention_options},
			{},
		},
	.settings_size = sizeof(struct settings),
	.starts_command = true,
	.run = run,
};
