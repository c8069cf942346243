/*
 * A stage that puts the events of perf's files in time order. perf writes its rings one after the
 * other, in rounds, and no event is older than the newest one of the round before the last.
 */
#pragma once

#include "event/sink.h"

/* It takes each `advance` as the end of a round, whatever the time. */
struct sink *sorter_new(struct sink *next);
