/* Every command, each in a file of its name. */
#pragma once

#include "cli/options.h"

extern const struct command why_command;
extern const struct command record_command;
extern const struct command trace_command;
extern const struct command stat_command;
extern const struct command script_command;
extern const struct command report_command;
extern const struct command export_command;
extern const struct command list_command;
extern const struct command compile_command;
extern const struct command doctor_command;

/* In the order of --help. */
extern const struct command *const commands[];
extern const size_t command_count;

/* Lines that explain the words which options use, for --help and the manual pages. */
extern const char glossary[];
