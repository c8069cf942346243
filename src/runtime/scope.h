/* The tasks and CPUs that a run watches. */
#pragma once

#include "kernel/cpus.h"
#include "kernel/downstream.h"

enum scope_kind {
	SCOPE_COMMAND,
	SCOPE_PROCESSES, /* -p */
	SCOPE_THREADS,	 /* -t */
	SCOPE_MACHINE,	 /* -a */
};

struct scope {
	enum scope_kind kind;
	id_vector ids; /* of -p or -t */
	bool no_inherit;
	const struct downstream *spared; /* never in it, lest watching them feed back */

	/* Each of these narrows it. */
	bool has_cpus;
	struct cpus cpus;
	bool has_uid;
	u32 uid;
	char *cgroup; /* the folder of a version 2 cgroup, or NULL */
};

/* Whether it is the whole machine but for a pipeline's stages and all that they start. */
static inline bool scope_leaves_out_families(const struct scope *scope)
{
	return scope->kind == SCOPE_MACHINE && scope->spared->stages.count;
}
