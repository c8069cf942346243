/* `weir report --sort`: each stream's samples, grouped by what the user names. */
#pragma once

#include "base/buffer.h"
#include "event/sink.h"
#include "symbols/symbolizer.h"

struct groups_options {
	const string_vector *keys; /* borrowed */
	struct symbolizer_options symbols;
	bool is_json;
	size_t top; /* 0 for the default */
};

/* A sink that writes its tables to OUT when it ends. */
struct sink *groups_new(const struct groups_options *options, struct buffer *out);
