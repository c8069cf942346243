/*
 * The system calls in which the threads of -p and -t are already blocked when a run starts. No
 * program saw them enter, yet they are what one attaches to a hung process for.
 */
#pragma once

#include "abi/syscall.h"
#include "capture/tracer.h"

/* Adds a stage that makes up their entries, for the calls that RULES adopt. */
void underway_add_stage(struct tracer *tracer, const struct stream *entries,
			const struct syscall_rule *rules);
