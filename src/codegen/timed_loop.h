/*
 * Newer verifiers accept a loop that they cannot bound, and have the kernel abandon the program
 * after a quarter of a second in it. That stalls the traced task, and loses the hit uncounted.
 */
#pragma once

#include "base/types.h"

#include <linux/bpf.h>

/* Whether a loaded program has such a loop. If it has lines, *LINE becomes that of the loop. */
bool timed_loop_find(int program, struct bpf_line_info *line);
