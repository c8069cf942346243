/* What a scriptlet needs in order to begin windows and to pull the trigger. */
#pragma once

#include "capture/tracer.h"
#include "runtime/windows.h"

/*
 * Windows called NAME with keys of their own, if the plan `uses_windows`. The tracer owns the set.
 */
struct error *windows_add_set(struct tracer *tracer, const char *name,
			      const struct window_set **set);
/* Where triggers go, if the plan `uses_trigger`. */
const struct stream_writer *windows_triggers(const struct tracer *tracer);
