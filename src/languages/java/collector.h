/* Tells from the VM's own functions in a stack that it is collecting, or stopped for that. */
#pragma once

#include "languages/language.h"

/* Zeroed, it finds nothing, as for a libjvm without symbols. */
struct collector {
	VECTOR(struct collector_function) functions;
	u64 start, end; /* of them all */
};

void collector_init(struct collector *collector, const struct vm_image *image);
void collector_deinit(struct collector *collector);

/* Adds "[gc]" to such a stack, as the caller of the function that shows it. */
void collector_mark(const struct collector *collector, const struct vm *vm,
		    struct stack_walk *walk);
