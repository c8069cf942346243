/* The options about windows, retention and off-CPU time, as they were typed. */
#pragma once

#include "abi/request.h"
#include "plan/request.h"

#define REQUEST_WINDOW "%request"

/* Whose events a kept window keeps. */
enum window_scope {
	WINDOW_SCOPE_UNSET,
	WINDOW_SCOPE_THREAD,
	WINDOW_SCOPE_RELATED,
	WINDOW_SCOPE_ALL,
};

/* One --window, or one --start with its --stop, and the options that follow. */
struct window_option {
	selector_vector functions;
	selector_vector starts;
	selector_vector stops;
	const char *key;
	const char *label;
};

/* Which windows are slow. Zeroed, all are. */
struct slowness {
	u64 duration;
	double percentile;
	u64 count;	   /* of --slowest */
	bool is_automatic; /* those that stand apart from the usual ones */
	u64 sample;	   /* of more than this many, a fair sample is kept; 0 if all are */
};

struct window_request {
	VECTOR(struct window_option *) options;
	selector_vector triggers;
	u16 ports[REQUEST_PORTS_MAX];
	u32 port_count;

	bool has_threshold;
	struct slowness slowness;
	enum window_scope scope;
	bool has_baseline;
	u64 baseline;
	bool has_margins;
	u64 before;
	u64 after;
	enum tristate off_cpu;
	u64 limit;
	u64 capacity;
	u64 memory;
};
