/* Which of a scriptlet's programs run, and where: what a loader of its own would decide. */
#pragma once

#include "plan/scriptlet_request.h"
#include "plan/scriptlets.h"

struct error *plan_programs(const struct plan *plan, struct scriptlet *scriptlet);

/* Each name after --program and --attach must match a program of some scriptlet. */
struct error *programs_check_names(const struct scriptlet_plan *plan,
				   const struct scriptlet_request *request);
