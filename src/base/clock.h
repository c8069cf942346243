/*
 * Time is nanoseconds on the clock that BPF programs read: CLOCK_MONOTONIC outside any namespace.
 */
#pragma once

#include "base/types.h"

#include <time.h>

#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

u64 clock_now(void);
