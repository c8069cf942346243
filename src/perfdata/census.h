/* The tasks and mappings that are alive, so that each part of a long recording can start with them.
 */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "perfdata/part.h"

/* Zeroed, it is empty. */
struct census {
	struct table processes; /* by pid */
};

void census_deinit(struct census *census);

void census_observe(struct census *census, const struct event *event);
/* Adds them all to PART as what was there before it began. */
struct error *census_replay(const struct census *census, struct part *part);
