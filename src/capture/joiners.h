/*
 * A process can be moved into a cgroup while it runs, and then the kernel has told nobody its name
 * or what it has mapped. This stage comes first, and lists those just before its first sample.
 */
#pragma once

#include "event/sink.h"

struct sink *joiners_new(struct sink *next);
