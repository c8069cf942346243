/*
 * The parts of a plan that have options of their own. Each -e item is offered to the scriptlets,
 * then to the system calls; what neither claims is a plain probe. Then each part is completed, in
 * the order below, whether or not it claimed anything.
 */
#pragma once

#include "plan/plan.h"

struct error *scriptlet_plan_claim(struct plan *plan, const struct selector *selector,
				   bool *claimed);
struct error *scriptlet_plan_complete(struct plan *plan);
void scriptlet_plan_free(struct scriptlet_plan *plan);

struct error *syscall_plan_claim(struct plan *plan, const struct selector *selector, bool *claimed);
struct error *syscall_plan_complete(struct plan *plan);
void syscall_plan_free(struct syscall_plan *syscalls);

struct error *window_plan_complete(struct plan *plan);
void window_plan_free(struct window_plan *windows);
