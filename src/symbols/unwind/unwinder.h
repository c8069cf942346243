/*
 * A stage that turns each sample's copy of registers and stack into ordinary user frames. Other
 * samples pass as they are; if many of their stacks are broken, it ends with a note on the remedy.
 */
#pragma once

#include "event/sink.h"
#include "symbols/unwind/guide.h"

struct sink *unwinder_new(struct sink *next);
/* GUIDE is borrowed. */
void unwinder_set_guide(struct sink *unwinder, struct unwind_guide *guide);
