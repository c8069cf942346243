/* Values from the command line for a scriptlet's globals and its arrays. */
#pragma once

#include "scriptlet/object.h"

/* Changes the initial value of a global, if the object has one called NAME. */
struct error *object_set_global(struct scriptlet_object *object, const char *name,
				const char *value, bool *found);
/* Appends the names of those that can be set, each after ", " unless it is the first. */
void object_list_globals(const struct scriptlet_object *object, struct buffer *names);

/* A number, which may be negative or have a unit, that must fit SIZE bytes with either sign. */
struct error *parse_integer(const char *text, u32 size, u64 *number);
