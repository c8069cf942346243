/* perf_event_open, and the events that can be sampled or counted by name. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <linux/perf_event.h>

#define PERF_RATE_LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

struct sampler {
	const char *name;
	const char *alias; /* or NULL */
	u32 type;
	u64 config;
	const char *description;
};

extern const struct sampler samplers[]; /* ends with a NULL name */

const struct sampler *sampler_find(const char *name);
/* NULL if this machine can sample it, perhaps on only some kinds of core; else why not. */
struct error *sampler_require(const struct sampler *sampler);
bool sampler_is_everywhere(const struct sampler *sampler);
/* The most samples a second. The kernel lowers it for good when they take too long. */
u64 perf_rate_limit(void);

/* One `config` for each core PMU that must be opened: two on hybrid CPUs, else one. */
typedef VECTOR(u64) config_vector;
void sampler_configs(const struct sampler *sampler, config_vector *configs);

/* Whom an event follows. A descriptor of a cgroup's folder may stand in `tid`. */
struct perf_target {
	int tid; /* -1 for every task */
	int cpu; /* -1 for every CPU */
	bool is_cgroup;
};

/* Whether an error of perf_open() only says that the PMU has no such event. */
bool perf_lacks_event(const struct error *error);
/* Fills in ATTR's size. The error keeps the errno, and names WHAT. */
struct error *perf_open(struct perf_event_attr *attr, struct perf_target target, const char *what,
			int *fd);
