#include "codegen/predicate.h"

struct error *emit_predicate(struct program *p, const struct probe *probe, const char *expression,
			     label rejected)
{
	return error_usage("this build cannot compile the filter '%s'", expression);
}
