/* Private to probe/: the functions of the running kernel and its modules. */
#pragma once

#include "probe/signature.h"

/* Fills `resolver->kernel_symbols`, and `resolver->traceable` too if that is wanted. */
struct error *kernel_functions_read(struct resolver *resolver, bool traceable);

/* Fills SIGNATURE if BTF has it. MODULE may be NULL. Returns its id there, or 0. */
u32 kernel_function_signature(struct resolver *resolver, const char *name, const char *module,
			      struct signature *signature);

/* The length of a symbol's name less the suffix with which a compiler marks a whole copy. */
size_t name_length_without_clone(const char *name);
