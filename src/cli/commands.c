#include "cli/commands.h"

const struct command *const commands[] = {
	&why_command,	 &record_command, &trace_command, &stat_command,    &script_command,
	&report_command, &export_command, &list_command,  &compile_command, &doctor_command,
};

const size_t command_count = ARRAY_SIZE(commands);

const char glossary[] =
	"A window is a stretch of time that weir measures, such as a request or a call.\n"
	"A scriptlet is a few lines of BPF C that choose events, and a channel holds its own records.\n"
	"The gate is a switch that lets samples through; windows and scriptlets open and close it.\n"
	"A stream is one named kind of event in a recording.\n";
