/* Tells text from other bytes, in a field whose type does not say. */
#pragma once

#include "event/format.h"

/* True for a string, and for untyped data that is printable up to any NULs at its end. */
bool field_is_text(const struct field *field, struct bytes raw);
