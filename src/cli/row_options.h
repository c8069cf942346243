#pragma once

#include "cli/options.h"
#include "plan/request.h"

/* The target of both is a struct request. */
extern const struct option field_options[];
extern const struct option row_options[];

/* Where windows are only counted, a --label is one more key of their rows. */
void row_options_take_labels(struct request *request);
