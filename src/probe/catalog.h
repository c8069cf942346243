/* What can be probed here, for `weir list`. */
#pragma once

#include "probe/probe.h"

enum entry_kind {
	ENTRY_SAMPLER,
	ENTRY_SYSCALL,
	ENTRY_TRACEPOINT,
	ENTRY_KERNEL_FUNCTION,
	ENTRY_USER_FUNCTION,
	ENTRY_MARKER,
};

/* Its strings are the resolver's. */
struct entry {
	enum entry_kind kind;
	const char *spelling;
	const char *note; /* or NULL */

	bool is_typed; /* else nothing is known of its fields */
	bool is_variadic;
	member_vector fields;	   /* a field's name is NULL if it has none */
	const struct type *result; /* or NULL */
};

typedef VECTOR(struct entry) entry_vector;

void entries_deinit(entry_vector *entries);

/*
 * Appends what SPELLING means, kind by kind, or fails if that is nothing. It may also be a
 * part of a name, or a file. NULL means all but functions and markers.
 */
struct error *catalog_list(struct resolver *resolver, const char *spelling, entry_vector *entries);
