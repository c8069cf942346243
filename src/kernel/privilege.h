/* Whether this process may trace, and why the kernel said no. */
#pragma once

#include "base/error.h"

/* Whether this process has the effective capability CAP_NAME. */
bool privilege_has(int capability);

/* NULL if this process has what BPF tracing needs: root, or CAP_BPF with CAP_PERFMON. */
struct error *privilege_require(void);
/* NULL unless the kernel is locked down so far that it cannot be traced. */
struct error *privilege_require_unlocked(void);

/* Returns ERROR, with a remedy as its hint if its errno is down to a privilege or a limit. */
MUST_USE struct error *privilege_explain(struct error *error);
