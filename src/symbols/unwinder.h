/* A stage that turns each sample's copy of registers and stack into ordinary user frames. */
#pragma once

#include "event/sink.h"

struct sink *unwinder_new(struct sink *next);
