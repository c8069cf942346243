/* What libFuzzer calls in each target. scripts/fuzz builds and runs them. */
#pragma once

#include "base/error.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
