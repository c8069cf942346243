/* A stage that turns the scheduler's records into blocked, runnable and shared intervals. */
#pragma once

#include "event/sink.h"
#include "plan/windows.h"

struct offcpu_inputs {
	/* The internal streams; either may be NULL. */
	const struct stream *scheduling;
	const struct stream *sharing;
	const struct keep_rules *rules;
	const u64 *stopped; /* when the run ended, by the time that the stage does */
	u32 cpu_count;
	bool is_selecting; /* a later stage keeps only some stretches of time */
};

struct sink *offcpu_new(const struct offcpu_inputs *inputs);
