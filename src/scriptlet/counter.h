/* A perf event that counts on every CPU, for programs to read through a perf event array. */
#pragma once

#include "kernel/perf.h"
#include "runtime/scope.h"

struct counter {
	const struct sampler *event;
	VECTOR(int) descriptors;
};

/* Fills MAP. It counts every task on a CPU, or those of the scope's cgroup if it has one. */
struct error *counter_init(struct counter *counter, const struct sampler *event, int map,
			   const struct scope *scope);
void counter_deinit(struct counter *counter);

/* On how many CPUs the processor had no counter free for it, so that reads there failed. */
u32 counter_starved_cpus(const struct counter *counter);
