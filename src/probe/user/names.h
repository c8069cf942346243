/* Private to probe/: finding the functions of a file by the names that people use for them. */
#pragma once

#include "probe/user/binary.h"

/* One function of the source, which may have many copies. Each overload is one. */
struct user_function {
	char *name;	 /* "shop::Cart::add" */
	char *full_name; /* "shop::Cart::add(int)" */
	VECTOR(struct copy {
		struct binary *binary;
		const struct symbol *symbol;
	}) copies;
};

typedef VECTOR(struct user_function) user_function_vector;

void user_functions_deinit(user_function_vector *functions);

/*
 * The functions, sorted by name, that PATTERN means: a linker's name with or without "@VERSION", a
 * readable name with or without its parameters, or a glob for one of those.
 */
void user_functions_find(const binary_vector *binaries, const char *pattern,
			 user_function_vector *functions);

/* Whether PATTERN means the function with that linker's name. */
bool function_name_matches(const char *name, const char *pattern);
