/* `weir doctor -p`: which language's runtime a process holds, and what weir can tell of it. */
#pragma once

#include "base/error.h"

/* Prints the answer. *IS_UNDERSTOOD is false for a runtime that will have only native frames. */
struct error *doctor_examine_process(u64 pid, bool *is_understood);
