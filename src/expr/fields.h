/* The fields that --field adds to a probe's hits. */
#pragma once

#include "expr/expression.h"

struct added_field {
	const struct expression *expression;
	u32 offset, size;
};

/* What is recorded of a hit: the probe's own fields where they were, and then the added ones. */
struct hit_layout {
	struct format *format;
	VECTOR(struct added_field) added;
};

/*
 * Each of DEFINITIONS is NAME=EXPR, and takes the place of any field of that name. LAYOUT must be
 * released in any case.
 */
struct error *hit_layout_init(struct hit_layout *layout, const struct probe *probe,
			      const string_vector *definitions);
void hit_layout_deinit(struct hit_layout *layout);
