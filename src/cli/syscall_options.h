/* The options for system calls. */
#pragma once

#include "cli/live.h"

/* `syscall_options` with the letters that they have in strace, and other meanings in record. */
extern const struct option strace_options[];
