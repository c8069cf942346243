/* What a program's own loader knows of its data, worked out from the program and its BTF. */
#pragma once

#include "event/format.h"
#include "scriptlet/object.h"

/* The start of the variables by which weir has the compiler describe a source's structs. */
#define DESCRIBED_PREFIX "weir_described_"

/* The type of all that is written to a ring or perf buffer; 0 unless only one fits. */
u32 object_record_type(const struct scriptlet_object *object, const struct object_map *buffer);
/* Whether the program builds the records of a buffer in the values of MAP. */
bool object_builds_records_in(const struct scriptlet_object *object, const struct object_map *map);

/* Marks addresses, ports, lists of strings and histograms. See event/field_meaning.h. */
void object_interpret_fields(const struct scriptlet_object *object, struct format *format);
