/* The fields of a sample's raw data, as text and as JSON. The text cannot drive a terminal. */
#pragma once

#include "event/format.h"
#include "output/json.h"

/* One field of FORMAT, which may be NULL. A string is in quotes unless it is one plain word. */
void value_add_text(struct buffer *out, const struct format *format, const struct field *field,
		    struct bytes raw);
/* The same as a member named after the field. */
void value_add_json(struct json *json, const struct format *format, const struct field *field,
		    struct bytes raw);

/* All fields, as `bytes=4096 comm=dd`; a record that is only a message, as that bare text. */
void fields_add_text(struct buffer *out, const struct format *format, struct bytes raw);
/* All fields, as an object. FORMAT may be NULL. */
void fields_add_json(struct json *json, const char *key, const struct format *format,
		     struct bytes raw);
