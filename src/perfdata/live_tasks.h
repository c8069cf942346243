/* The tasks and mappings that are alive, so that each part of a long recording can start with them.
 */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "perfdata/part.h"

/* Zeroed, it is empty. */
struct live_tasks {
	struct table processes; /* by pid */
};

void live_tasks_deinit(struct live_tasks *live_tasks);

void live_tasks_observe(struct live_tasks *live_tasks, const struct event *event);
/* Adds them all to PART as what was there before it began. */
struct error *live_tasks_replay(const struct live_tasks *live_tasks, struct part *part);
