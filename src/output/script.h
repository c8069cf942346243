/* The sink of `weir script`: every sample on standard output. It is full once nobody reads that. */
#pragma once

#include "symbols/symbolizer.h"

struct script_options {
	bool json;
	u64 max_frames;
	struct symbolizer_options symbols;
};

struct sink *script_new(const struct script_options *options);
