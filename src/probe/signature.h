/* Private to probe/: a function's parameters and result, and how they become a probe's values. */
#pragma once

#include "probe/registers.h"
#include "probe/resolver.h"

struct parameter {
	const char *name; /* or NULL */
	const struct type *type;
	struct value_location location;
};

/* Zeroed, it says that nothing is known of the function. */
struct signature {
	const struct type *result;
	VECTOR(struct parameter) parameters;
	bool is_variadic;
};

static inline void signature_deinit(struct signature *signature)
{
	vector_deinit(&signature->parameters);
}

void signature_from_btf(struct pool *pool, const struct btf *btf, u32 function,
			struct signature *signature);

/* Places the parameters as CONVENTION does, until a type does not tell how it is passed. */
void signature_place(struct pool *pool, struct signature *signature,
		     const struct convention *convention);

/*
 * Sets the parameters as values at the probe's latest site, and `arg1` and so on for the first
 * WORDS words of the convention. A word that is a parameter has its type.
 */
void probe_set_arguments(struct probe *probe, const struct signature *signature,
			 const struct convention *convention, size_t words);
/* Sets `retval`, which is at LOCATION if it is a number. */
void probe_set_result(struct probe *probe, const struct signature *signature,
		      struct value_location location);
