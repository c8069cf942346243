/* The options that say where and how a recording is written. */
#pragma once

#include "cli/options.h"

/* Their target is a struct writer_options. */
extern const struct option output_options[];
