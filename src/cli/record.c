#include "cli/commands.h"
#include "cli/live.h"
#include "cli/output_options.h"
#include "cli/recorder.h"
#include "cli/row_options.h"

static struct error *run(void *settings, char **command, int *status)
{
	return recorder_run(settings, command, NULL, status);
}

const struct command record_command = {
	.name = "record",
	.summary = "write a recording that weir and perf read",
	.operands = "[--] [COMMAND...]",
	.examples =
		"# Profile a command, with call chains\n"
		"weir record -g -- gzip -k big.log\n"
		"# Let a scriptlet choose the events\n"
		"weir record -e /usr/share/doc/weir/examples/big_writes.c -- tar cf etc.tar /etc\n"
		"# Ten seconds of a running process's large writes\n"
		"weir record -e syscalls:sys_enter_write --filter 'count >= 4096' -p 1234 --for 10s\n"
		"# Only the slowest 1% of a function's calls\n"
		"weir record --window ./server:handle --slower-than p99 -- ./server\n",
	.groups =
		(const struct option_group[]){
			{"Events", event_options},
			{"Fields", field_options},
			{"Scope", scope_options},
			{"Sampling", sampling_options},
			{"Scriptlets", scriptlet_options},
			{"Windows", window_options},
			{"Keeping only what matters", retention_options},
			{"System calls", syscall_options},
			{"Output", output_options, offsetof(struct recorder_settings, output)},
			{"Monitoring", monitor_options,
			 offsetof(struct recorder_settings, monitor)},
			{},
		},
	.settings_size = sizeof(struct recorder_settings),
	.starts_command = true,
	.run = run,
};
