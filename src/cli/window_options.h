#pragma once

#include "plan/request.h"

/* Gives REQUEST the window %request and an automatic threshold, unless it has others. */
struct error *request_default_to_slow_requests(struct request *request);
