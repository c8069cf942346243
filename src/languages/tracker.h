/*
 * Keeps track of which live processes run which language. It has a foot at each end of the
 * pipeline. As the first stage it finds runtimes when they are mapped, and names threads while they
 * live. As the unwinder's guide it puts the languages' frames in the stacks that were kept, which
 * may be seconds later.
 */
#pragma once

#include "event/sink.h"
#include "languages/language.h"

/* WALKER may be NULL. */
struct sink *language_tracker_new(struct typed_frames *frames, struct python_walker *walker,
				  struct go_registry *go_registry);
/* Shows it an event of the inventory before the programs run, so that no stack comes too soon. */
void language_tracker_foresee(struct sink *tracker, const struct event *event);
struct unwind_guide *language_tracker_guide(struct sink *tracker);
