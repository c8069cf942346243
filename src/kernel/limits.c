#include "kernel/limits.h"

#include "base/types.h"

#include <sys/resource.h>

/* Events take a descriptor for each thread and CPU, and perf's rings are locked memory. */
static struct {
	int resource;
	rlim_t wanted;
	struct rlimit given;
	bool is_raised;
} limits[] = {
	{RLIMIT_NOFILE, 1 << 20},
	{RLIMIT_MEMLOCK, RLIM_INFINITY},
};

void limits_raise(void)
{
	for (__auto_type limit = limits; limit < limits + ARRAY_SIZE(limits); limit++) {
		if (limit->is_raised || getrlimit(limit->resource, &limit->given))
			continue;

		rlim_t allowed = limit->given.rlim_max, wanted = MAX(allowed, limit->wanted);

		limit->is_raised = !setrlimit(limit->resource, &(struct rlimit){wanted, wanted}) ||
				   !setrlimit(limit->resource, &(struct rlimit){allowed, allowed});
	}
}

void limits_restore(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (limits[i].is_raised)
			setrlimit(limits[i].resource, &limits[i].given);
}
