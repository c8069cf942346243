/* What a scriptlet needs in order to begin windows and to pull the trigger. */
#pragma once

#include "capture/rig.h"
#include "runtime/windows.h"

/* Windows called NAME with keys of their own, if the plan `uses_windows`. The rig owns the set. */
struct error *windows_add_set(struct rig *rig, const char *name, const struct window_set **set);
/* Where triggers go, if the plan `uses_trigger`. */
const struct outlet *windows_triggers(const struct rig *rig);
