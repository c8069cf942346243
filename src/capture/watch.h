/* Brings the scope's tasks and CPUs under observation: their bits, samplers and sideband. */
#pragma once

#include "capture/counters.h"
#include "capture/tracer.h"
#include "transport/sideband.h"

struct watch {
	const struct tracer *tracer;
	feed_vector *feeds;
	struct sideband *sideband;
	VECTOR(int) samplers;
	counter_vector counters;

	id_vector processes; /* that were running already */
	bool has_cpu_events;
	struct cpus cpus; /* those that have had events of their own all along */
	struct cpus missed_cpus;
};

/* The programs that follow forks must be attached. COMMAND is a process id, or 0. */
struct error *watch_init(struct watch *watch, const struct tracer *tracer, int command,
			 feed_vector *feeds);
void watch_deinit(struct watch *watch);

/* Whether all the tasks of -p or -t have ended. */
bool watch_is_deserted(const struct watch *watch);
/* Moves on to a new cgroup at the scope's path, as systemd makes one whenever it starts a unit. */
struct error *watch_follow_cgroup(struct watch *watch);
/* Warns of CPUs that have come online, where that matters. */
void watch_check_cpus(struct watch *watch);
/* For when the command has ended. */
void watch_warn_of_survivors(const struct watch *watch);
/* Stops the samplers and the sideband, and returns how many of its records were lost in all. */
u64 watch_stop(struct watch *watch);
