/*
 * What a run will do: every option checked, every scriptlet compiled and every probe found, with
 * nothing loaded yet. Once made it does not change.
 */
#pragma once

#include "plan/request.h"

/* A plain -e item. Its probes share a ring set. */
struct planned_event {
	const struct selector *selector;
	probe_vector probes;
	u32 own_gate; /* 0 obeys the gate; N obeys `own_gates[N - 1]` instead */
};

bool planned_event_is_sampler(const struct planned_event *event);

struct plan {
	const struct request *request;
	struct kernel *kernel;
	struct resolver *resolver;
	struct probe_target target;
	id_vector members; /* of a cgroup that is the whole scope, whose files are the ones meant */

	struct scope scope;
	char *program; /* the path of the command, or NULL */
	struct identity *run_as;

	VECTOR(struct planned_event) events;
	struct selector default_sampler;
	VECTOR(const struct sampler *) counters; /* which the kernel counts with no program */

	/* Each is NULL if the run has none. */
	struct scriptlet_plan *scriptlets;
	struct syscall_plan *syscalls;
	struct window_plan *windows;

	/* What those parts tell the others. */
	bool switches_gate;		      /* something can open the gate, so it starts closed */
	bool wants_sampler;		      /* something is pointless without one */
	bool uses_windows;		      /* a scriptlet begins or ends windows */
	bool uses_trigger;		      /* a scriptlet calls weir_trigger() */
	struct call_graph call_graph;	      /* of streams without a term of their own */
	struct call_graph sampler_call_graph; /* the same for samplers */
};

/* REQUEST and KERNEL are borrowed. */
struct error *plan_new(const struct request *request, struct kernel *kernel, struct plan **result);
void plan_free(struct plan *plan);
DEFINE_AUTO(struct plan *, plan_free)
