/* The part of a plan about windows, triggers, retention and off-CPU time. */
#pragma once

#include "abi/window.h"
#include "event/window.h"
#include "expr/expression.h"
#include "plan/plan.h"
#include "plan/window_request.h"

/* A probe at which something happens, with the item that asked for it. */
struct window_edge {
	const struct probe *probe;
	const struct selector *selector;
	/* Each may be NULL. */
	const struct expression *filter;
	const struct expression *key;
	const struct expression *label;
};

typedef VECTOR(struct window_edge) edge_vector;

enum window_source {
	SOURCE_CALL, /* from one entry to one return */
	SOURCE_LOOP,
	SOURCE_PAIR,	/* --start and --stop */
	SOURCE_FRAME,	/* the same probes are both, so it has only begins */
	SOURCE_REQUEST, /* it has no edges: see capture/requests/ */
};

/* A reply is known to be over only after a pause, and a sweep then has to find it. */
#define REQUEST_LATENESS (REPLY_PAUSE_MAX + 1000000000)

struct planned_window {
	char *name;
	enum window_source source;
	const struct selector *selector; /* the first that asked for it */
	enum window_keying keying;
	const char *goroutine_function; /* of a call in a Go program; else NULL */
	bool has_label;
	enum label_type label_type;
	edge_vector begins;
	edge_vector ends;
};

/* How far beyond itself something is kept. */
struct margins {
	u64 before;
	u64 after;
};

struct keep_rules {
	enum window_scope scope; /* unset, it follows each window's keying */
	struct margins window;
	struct margins trigger;
};

/* The first that fires in a task that resumes, from Linux 6.16. */
#define RETURN_TRACEPOINT "sched_exit_tp"

struct window_plan {
	VECTOR(struct planned_window) windows; /* those of flags */
	edge_vector triggers;
	probe_vector probes; /* owns those of both */

	bool has_windows;  /* of flags or of scriptlets */
	bool has_requests; /* one of them is %request */
	bool has_triggers; /* if only SIGUSR2; one hold then keeps the gate open for good */
	bool may_share;	   /* a thread can have several open */
	u32 label_size;
	enum label_type label_type;
	u32 capacity;
	u64 limit;

	bool retains;
	struct slowness slowness;
	u64 baseline;
	struct keep_rules rules;
	u64 memory;   /* 0 for the default */
	u64 lateness; /* how long after its time a stage may hand an event to the retainer */

	bool off_cpu;
	struct terms off_cpu_terms;
	bool off_cpu_of_all; /* and not only of threads that have a window open */
	bool follows_all;    /* the long waits of the other threads in scope are recorded too */
	const struct probe *resumption; /* where a task runs again, if no tracepoint is; or NULL */
};

/* The first half of window_plan_complete(): finds the probes of windows and triggers. */
struct error *window_plan_find_probes(struct plan *plan, const struct window_request *request);
