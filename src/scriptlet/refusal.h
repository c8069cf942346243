/* The verifier's log, boiled down to a file, a line and a cause in the scriptlet's own terms. */
#pragma once

#include "codegen/wrap.h"

struct btf;

/*
 * Takes ERROR, the failure to load ROUTINE of the scriptlet at PATH, and returns a better one. BTF
 * is the object's, or NULL.
 */
MUST_USE struct error *refusal_explain(struct error *error, const struct refusal *refusal,
				       const struct routine *routine, const struct btf *btf,
				       const char *path);
