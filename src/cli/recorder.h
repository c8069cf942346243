/* A live run into a file or a series of files, as `weir record` and `weir why` make it. */
#pragma once

#include "cli/monitor.h"
#include "perfdata/writer.h"
#include "plan/request.h"

struct recorder_settings {
	struct request request;
	struct writer_options output;
	struct monitor_settings monitor;
	bool is_brief; /* the summary leaves out how many events each stream had */
};

/* Records, prints the summary and gives COMMAND's exit status. LISTENER may be NULL. */
struct error *recorder_run(struct recorder_settings *settings, char **command,
			   struct part_listener *listener, int *status);
