/* The options that concern scriptlets, as they were typed. */
#pragma once

#include "scriptlet/compile.h"

struct scriptlet_request {
	struct compile_options compile;
	string_vector settings; /* NAME=VALUE */
	string_vector types;	/* MAP=TYPE */
	string_vector programs; /* globs */
	string_vector targets;	/* GLOB=PROBE */
};
