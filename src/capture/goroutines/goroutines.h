/*
 * The source that tells the kernel's programs which processes run Go. Under %request it also
 * follows their goroutines as threads, whose ids have GOROUTINE_BIT.
 */
#pragma once

#include "capture/tracer.h"
#include "languages/go/go.h"

struct go_registry *goroutines_registry(const struct tracer *tracer);
/* A struct goroutine_table, or NULL if none are followed. */
const struct area *goroutines_area(const struct tracer *tracer);
/* Adds the stage, if there is one. It goes after off-CPU pairing and before the retainer. */
void goroutines_add_stage(struct tracer *tracer);
