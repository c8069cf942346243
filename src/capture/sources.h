/* What turns each part of a plan into streams, programs and stages, in the order of loading. */
#pragma once

#include "capture/tracer.h"

/* Samplers come first, as other tools take a file's first event for its main one. */
struct error *probes_load(struct tracer *tracer);
struct error *syscalls_load(struct tracer *tracer);
struct error *windows_load(struct tracer *tracer);
struct error *scriptlets_load(struct tracer *tracer);
/* Retention comes after every other stage. */
struct error *windows_add_stages(struct tracer *tracer);
void windows_free(struct windows *windows);
