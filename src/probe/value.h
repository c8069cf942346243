/* The named things that a program can read at a probe, and where each lies at each site. */
#pragma once

#include "probe/type.h"

/* Fields of function probes, under the names that perf's tools know. */
#define VALUE_ADDRESS "__probe_ip"
#define VALUE_FUNCTION "__probe_func"
#define VALUE_CALLER "__probe_ret_ip"

/* For weir's own code: no expression can spell these. */
#define VALUE_FRAME "%frame"	     /* the same number at a call's entry and at its return */
#define VALUE_GOROUTINE "%goroutine" /* its address */
#define VALUE_STACK_TOP "%stack_top" /* of a stack that can move */

enum location_kind {
	LOCATION_NOWHERE,
	LOCATION_CONSTANT, /* `addend` */
	LOCATION_CONTEXT,  /* what is at `offset` in the context, plus `addend` */
	/* The same for a pointer, on which the verifier allows no arithmetic if it is loaded. */
	LOCATION_CONTEXT_POINTER,
	LOCATION_CALL_REGISTER, /* `addend` bytes into the pt_regs that context[offset] points to */
	LOCATION_MEMORY,	/* at context[offset] + context[index] * scale + addend */

	/* These three yield an array's address. */
	LOCATION_IN_CONTEXT, /* the context's own, plus `offset` */
	LOCATION_DATA_LOC,
	LOCATION_REL_LOC,

	LOCATION_KERNEL_FUNCTION, /* the address of the probed function */
	LOCATION_USER_FUNCTION,	  /* the same under a uretprobe */
	LOCATION_FEXIT_CALLER,	  /* `offset` is the size of the context */
};

struct value_location {
	enum location_kind kind;
	s32 offset;
	s64 addend;
	s32 index;
	u8 scale; /* 0 without an index */
	u8 size;  /* of what is read there */
	bool is_signed;
};

struct value {
	const char *name;
	const struct type *type;
	VECTOR(struct value_location) locations; /* by site */
};

static inline struct value_location value_location(const struct value *value, u32 site)
{
	return site < value->locations.count ? value->locations.items[site]
					     : (struct value_location){};
}

/* The word of that index in a context whose types the verifier knows. */
static inline struct value_location in_typed_context(size_t index, const struct type *type)
{
	return (struct value_location){
		type->kind == TYPE_POINTER ? LOCATION_CONTEXT_POINTER : LOCATION_CONTEXT,
		index * sizeof(u64),
	};
}
