/* The perf events that only count, for a `weir stat` that names no event. Zeroed, it has none. */
#pragma once

#include "plan/plan.h"

struct open_counter {
	const struct sampler *sampler;
	int fd;
};

typedef VECTOR(struct open_counter) counter_vector;

/* Opens each of the plan's counters on TARGET. ATTR says how it is inherited and enabled. */
struct error *counters_open(counter_vector *counters, const struct plan *plan,
			    struct perf_event_attr attr, struct perf_target target);
void counters_deinit(counter_vector *counters);

/* The sum over all targets, scaled up for the time that other events had the hardware. */
u64 counters_read(const counter_vector *counters, const struct sampler *sampler);
