/* Loads the scheduler's programs, whose records the off-CPU stage turns into intervals. */
#pragma once

#include "capture/tracer.h"
#include "runtime/windows.h"

struct scheduler {
	const struct ring_set *rings;
	struct area cpus, followed;
	/* The internal streams of struct scheduling and struct kernel_note; NULL until loaded. */
	const struct stream_writer *moves, *notes;
};

struct error *scheduler_load(struct scheduler *scheduler, struct tracer *tracer,
			     const struct thread_marks *marks);
void scheduler_deinit(struct scheduler *scheduler);
