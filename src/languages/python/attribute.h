/* Reads an attribute of an instance of a Python class, as it is now in the process's memory. */
#pragma once

#include "abi/python.h"
#include "languages/language.h"

/* Appends the attribute NAME of OBJECT to OUT, if it has one that is a str. */
void python_read_attribute(const struct vm *vm, const struct python_layout *layout, u64 object,
			   const char *name, struct buffer *out);
