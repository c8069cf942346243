/* Whether this process may trace, and why the kernel said no. */
#pragma once

#include "base/error.h"

/* NULL if this process has what BPF tracing needs: root, or CAP_BPF with CAP_PERFMON. */
struct error *privilege_require(void);

/* Returns ERROR, with a remedy as its hint if its errno is down to a privilege or a limit. */
MUST_USE struct error *privilege_explain(struct error *error);
