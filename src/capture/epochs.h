/*
 * Divides a recorded run into epochs. One ends in two steps, as the events lag behind the kernel's
 * counts: at its last instant the counts are read and the sources start afresh, and once its events
 * have passed all stages it is handed to the sink.
 */
#pragma once

#include "capture/tracer.h"

/* The stage that does the handing over. It comes after those of the sources. */
struct sink *epochs_new(struct tracer *tracer);

/* Ends the epoch if that is due, and returns when the next call is. */
u64 epochs_poll(struct sink *sink);
/* The user sent SIGUSR2 at TIME. */
void epochs_signal(struct sink *sink, u64 time);
