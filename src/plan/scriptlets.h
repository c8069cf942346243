/* The scriptlets of a run: where each program attaches, and where each map and channel leads. */
#pragma once

#include "codegen/routine.h"
#include "plan/plan.h"
#include "scriptlet/classic.h"
#include "scriptlet/object.h"

#define CHANNEL_PREFIX "bpf:"

struct planned_channel {
	char *name;
	char *stream_name;
	const struct selector *selector; /* its own -e item, or NULL */
	const struct scriptlet *owner;	 /* the first that declares it, or NULL */
	struct terms terms;		 /* those of both, borrowed */
	struct format *format;
	struct layout layout;
};

struct planned_program {
	probe_vector probes; /* none if it is attached nowhere */
	char *hit_name;	     /* NULL if its hits are called as its tracepoints are */
	bool is_classic;     /* it takes `err` and fetched arguments */
	bool is_load_only;
};

struct planned_map {
	struct planned_channel *channel;
	const struct sampler *counter;
	u32 own_gate; /* as in a planned event */
	bool is_wired;
};

struct assignment {
	u32 map;
	struct key_range keys;
	u64 value;
};

struct scriptlet {
	const struct selector *selector;
	char *name; /* of its file, without folder and extensions */
	struct scriptlet_object *object;

	/* One for each of the object's. */
	struct planned_program *programs;
	struct planned_map *maps;
	VECTOR(struct planned_channel *) channels;

	VECTOR(struct assignment) assignments;
	struct planned_channel *standard_output, *printk; /* NULL unless it writes there */
};

struct scriptlet_plan {
	VECTOR(struct scriptlet *) scriptlets;
	VECTOR(struct planned_channel *) channels;
	VECTOR(struct planned_channel *) indexed; /* the bpf-output events, in order */
	u32 own_gate_count;
};

static inline bool scriptlet_uses(const struct scriptlet *scriptlet, u32 operation)
{
	return scriptlet->object->operations & OPERATION_BIT(operation);
}

static inline bool scriptlet_has_windows(const struct scriptlet *scriptlet)
{
	return scriptlet_uses(scriptlet, WEIR_STUB_WINDOW_BEGIN) ||
	       scriptlet_uses(scriptlet, WEIR_STUB_WINDOW_END) ||
	       scriptlet_uses(scriptlet, WEIR_STUB_WINDOW_CANCEL);
}
