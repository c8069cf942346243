/* What a scriptlet's maps hold at the start, and which events they are wired to. */
#pragma once

#include "plan/scriptlets.h"

/* Applies the scriptlet's map: terms and finds its counters. All -e items have been planned. */
struct error *plan_maps(struct plan *plan, struct scriptlet *scriptlet);
