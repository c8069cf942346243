/*
 * Loading a scriptlet's programs, once for each of their sites, when its maps and channels exist.
 */
#pragma once

#include "capture/tracer.h"
#include "plan/scriptlets.h"
#include "scriptlet/link.h"

struct running_scriptlet {
	const struct scriptlet *planned;
	struct linked linked;
	struct wiring wiring;
	const struct ring_set *hit_rings;
	struct map_dump *dump; /* or NULL */
};

struct error *scriptlet_load_programs(struct tracer *tracer, struct running_scriptlet *scriptlet);
