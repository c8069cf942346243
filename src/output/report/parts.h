/* What a report says of the parts of a divided run. */
#pragma once

#include "output/report/text.h"

/* A heading with a part's name and time. False, and nothing, for an undivided run. */
bool sheet_add_epoch(struct sheet *sheet);

/* The slow windows over time. Each does nothing for a recording that was read from one file. */
void sheet_add_parts(struct sheet *sheet, const struct study *study);
void parts_add_json(struct json *json, const struct report *report);
