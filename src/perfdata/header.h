/* The start of a recording: which form it has and, in perf's file form, all that it points to. */
#pragma once

#include "perfdata/catalog.h"
#include "perfdata/input.h"

/* Leaves INPUT at the first record, and sets its limit if the records end before it does. */
struct error *header_read(struct input *input, struct catalog *catalog);
