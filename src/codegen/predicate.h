/* --filter expressions as BPF. For generated programs only: these use R6 to R9 and more slots. */
#pragma once

#include "codegen/emit.h"
#include "probe/probe.h"

/* Jumps to REJECTED unless EXPRESSION holds for this hit. A bad expression is a usage error. */
struct error *emit_predicate(struct program *p, const struct probe *probe, const char *expression,
			     label rejected);
