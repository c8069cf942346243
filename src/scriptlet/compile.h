/*
 * From a scriptlet's source to its object. clang runs as a child, with the headers that are built
 * into weir and the running kernel's types, and what it makes is cached by content.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "kernel/kernel.h"

struct compile_options {
	string_vector defines; /* NAME or NAME=VALUE */
	string_vector include_folders;
	string_vector
		structs; /* "struct event": described in the BTF even if no global has the type */
};

/* Compiles the file at PATH into OBJECT, which starts empty, and logs the compiler's warnings. */
struct error *scriptlet_compile(struct kernel *kernel, const char *path,
				const struct compile_options *options, struct buffer *object);
