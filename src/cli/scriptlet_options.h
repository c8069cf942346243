/* The options that `weir compile` shares with the commands that run scriptlets. */
#pragma once

#include "cli/options.h"

/* The target of each is a `struct scriptlet_request *`, which it allocates if need be. */
struct error *add_define(void *target, const char *value);
struct error *add_include_folder(void *target, const char *value);

#define COMPILER_OPTIONS(offset)                                                                 \
	{0, "define", "NAME[=VALUE]", "define a macro for the compiler", add_define, offset},    \
	{                                                                                        \
		0, "include-dir", "DIR", "look for headers here too", add_include_folder, offset \
	}
