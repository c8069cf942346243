/* Sets up the walk of Python's frames, which every program that takes stacks then calls. */
#pragma once

#include "capture/tracer.h"

/* Fills `python_walker` and the runtime's callee. A second call does nothing. */
struct error *tracer_add_python(struct tracer *tracer);
