/* From -a, -p, -t, -C, -G and -u to a scope that exists. */
#pragma once

#include "plan/request.h"

/* Release SCOPE with scope_deinit() in any case. */
struct error *scope_init(struct scope *scope, const struct request *request);
void scope_deinit(struct scope *scope);
