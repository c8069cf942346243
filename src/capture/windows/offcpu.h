/* A stage that turns the scheduler's records into blocked, runnable and shared intervals. */
#pragma once

#include "capture/outcome.h"
#include "event/sink.h"
#include "plan/windows.h"

struct offcpu_inputs {
	/* The internal streams; any may be NULL. */
	const struct stream *scheduling;
	const struct stream *notes;
	const struct stream *sharing;
	const struct keep_rules *rules;
	const struct outcome *outcome; /* for when the run began and ended */
	u32 cpu_count;
	/* A later stage keeps only some stretches of time, and puts late events in their place. */
	bool is_selecting;
};

struct sink *offcpu_new(const struct offcpu_inputs *inputs);
