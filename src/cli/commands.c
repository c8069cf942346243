#include "cli/commands.h"

const struct command *const commands[] = {
	&why_command,	 &record_command, &trace_command, &stat_command,    &script_command,
	&report_command, &export_command, &list_command,  &compile_command, &doctor_command,
};

const size_t command_count = ARRAY_SIZE(commands);
