/* The trailer that holds the live part of the user's stack, for unwinding later. */
#pragma once

#include "codegen/appender.h"

bool copies_stack(const struct stream_writer *writer);
u32 copy_limit(const struct stream_writer *writer);
/* Whether its records tell of goroutines, and its copies end where their stacks do. */
bool knows_go(const struct program *p, const struct stream_writer *writer);

void emit_stack_copy(struct appender *a, label skip);
