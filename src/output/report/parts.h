/* The slow windows over time, for a recording that was read from several parts. */
#pragma once

#include "output/report/text.h"

/* Each does nothing if it was one file. */
void sheet_add_parts(struct sheet *sheet, const struct study *study);
void parts_add_json(struct json *json, const struct report *report);
