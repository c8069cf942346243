/* The options of record, trace and stat as they were typed: parsed, but not checked together. */
#pragma once

#include "event/epoch.h"
#include "probe/probe.h"
#include "probe/selector.h"
#include "runtime/scope.h"

enum mode {
	MODE_RECORD,
	MODE_TRACE,
	MODE_STAT,
};

enum tristate {
	TRISTATE_UNSET,
	TRISTATE_ON,
	TRISTATE_OFF,
};

struct request {
	enum mode mode;
	char **command; /* ends with NULL; may be empty */
	const char *run_as;
	u64 duration;
	struct switching switching;
	bool writes_files; /* which can be thinned, as a stream cannot */

	selector_vector events;
	/* What a --filter would apply to now: the items of the latest probe option. */
	selector_vector *latest;
	size_t latest_from;

	bool all;
	const char *pids, *tids, *cpus, *cgroup, *user;
	bool no_inherit;
	struct downstream spared;

	u64 frequency;
	u64 period;
	struct call_graph call_graph;
	bool call_graph_is_explicit; /* not a bare -g */
	enum tristate sampling;
	enum returns returns;
	u64 ring_size;
	u64 max_keys;

	/* Each is NULL until one of its options is given. */
	struct scriptlet_request *scriptlets;
	struct syscall_request *syscalls;
	struct window_request *windows;
};

/* Parses TEXT into SELECTORS, which are in REQUEST, and aims a following --filter at them. */
struct error *request_add_selectors(struct request *request, selector_vector *selectors,
				    const char *text);
