/*
 * A stage that holds events until it is known whether anything keeps them, and passes on those that
 * are kept. Triggers and ended windows reach it as events. Of the windows that are still open it
 * must be told, and it goes no further than it has been. A sample may come as late as the plan
 * says, and is put back in its place.
 */
#pragma once

#include "event/sink.h"
#include "plan/windows.h"

/* What the limit on memory has cost. */
struct retainer_strain {
	u64 passed_unjudged; /* events that went on although their window may prove fast */
	u64 short_of_margin; /* windows and triggers of which some `before` had been let go */
	u64 too_late;	     /* intervals that came when later events had gone on */
};

/* PLAN is borrowed. No more than about MEMORY bytes are held. */
struct sink *retainer_new(const struct window_plan *plan, u64 memory);

/* Every window that began before TIME has come as an event, is not kept, or has been promised. */
void retainer_settle(struct sink *sink, u64 time);
/* No request that is still to come, as late as the plan allows, begins before TIME. */
void retainer_await(struct sink *sink, u64 time);
/* As selection_promise(). */
void retainer_promise(struct sink *sink, const struct window *window, u32 tid);

const struct retainer_strain *retainer_strain(const struct sink *sink);
