/* Fields that are more than their layout says: see event/field_meaning.h. */
#pragma once

#include "event/format.h"
#include "output/json.h"

/* Both return false, and add nothing, for a field that is shown in the usual way. */
bool meaning_add_text(struct buffer *out, const struct format *format, const struct field *field,
		      struct bytes raw);
bool meaning_add_json(struct json *json, const struct format *format, const struct field *field,
		      struct bytes raw);

/* Lines with the bars of each field that is a histogram. */
void fields_add_bars(struct buffer *out, const struct format *format, struct bytes raw);
