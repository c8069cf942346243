/* Every command, each in a file of its name. */
#pragma once

#include "cli/options.h"

extern const struct command record_command __attribute__((weak));
extern const struct command trace_command __attribute__((weak));
extern const struct command stat_command __attribute__((weak));
extern const struct command script_command __attribute__((weak));
extern const struct command report_command __attribute__((weak));
extern const struct command export_command __attribute__((weak));
extern const struct command list_command __attribute__((weak));
extern const struct command compile_command __attribute__((weak));
extern const struct command doctor_command __attribute__((weak));

/* In the order of --help. */
extern const struct command *const commands[];
extern const size_t command_count;
