#include "output/script.h"
#include "cli/commands.h"
#include "perfdata/reader.h"
#include "symbols/unwind/unwinder.h"

struct settings {
	const char *input;
	bool json;
	bool no_inline;
	bool source_lines;
	u64 max_stack;
};

#define AT(member) offsetof(struct settings, member)

static const struct option options[] = {
	{'i', "input", "FILE", "the recording (default perf.data); - is standard input", set_text,
	 AT(input)},
	{0, "json", NULL, "print one JSON object a line", set_flag, AT(json)},
	{0, "max-stack", "N", "print only the innermost N frames", set_positive, AT(max_stack)},
	{0, "no-inline", NULL, "leave inlined functions out of call chains", set_flag,
	 AT(no_inline)},
	{0, "source-lines", NULL, "add each frame's file and line", set_flag, AT(source_lines)},
	{},
};

static struct error *run(void *untyped, char **operands, int *status)
{
	const struct settings *settings = untyped;
	struct script_options view = {
		.json = settings->json,
		.max_frames = settings->max_stack ?: SIZE_MAX,
		.symbols = {.inlined_frames = !settings->no_inline,
			    .no_inlined_go_frames = settings->no_inline,
			    .source_lines = settings->source_lines},
	};
	AUTO(reader_free) struct reader *reader = NULL;

	TRY(reader_open(settings->input, &reader));
	/* Only a file is sure not to end up on the terminal, between the lines of progress. */
	if (lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0)
		reader_show_progress(reader);

	AUTO(sink_free) struct sink *script = script_new(&view);
	AUTO(sink_free) struct sink *unwinder = unwinder_new(script);

	return reader_replay(reader, unwinder);
}

const struct command script_command = {
	.name = "script",
	.summary = "print a recording, event by event",
	.examples = "# Print perf.data, which weir or perf has written\n"
		    "weir script\n"
		    "# The sizes in one channel's records\n"
		    "weir script --json | jq 'select(.event == \"bpf:big_writes\").fields.bytes'\n"
		    "# Watch a recording as it is made\n"
		    "weir record -e sched:sched_process_exec -o - -- make | weir script -i -\n",
	.groups = (const struct option_group[]){{"Options", options}, {}},
	.settings_size = sizeof(struct settings),
	.run = run,
};
