/*
 * The kernel runs every program on the raw tracepoints of system calls for every call of every
 * task. A dispatcher stands in for many programs that each want one call, and jumps to the right
 * one, so that a call costs the same however many others are probed.
 */
#pragma once

#include "capture/tracer.h"

/* Follows tracer_order(). The programs of one call still run in that order. */
struct error *dispatchers_install(struct tracer *tracer);
