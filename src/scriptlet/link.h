/* A scriptlet's object with its maps created and its programs linked. */
#pragma once

#include "codegen/linker.h"
#include "scriptlet/object.h"

struct linked {
	const struct scriptlet_object *object;
	struct linker linker;
	VECTOR(int) maps; /* a descriptor for each map */
	u32 largest_value;
};

/* OBJECT is borrowed. LINKED starts zeroed, and is to be released in any case. */
struct error *linked_init(struct linked *linked, const struct scriptlet_object *object,
			  u32 cpu_count);
void linked_deinit(struct linked *linked);
