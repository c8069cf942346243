/* What the stubs of one of weir's own programs lead to. See bpf/stubs.h. */
#pragma once

#include "codegen/emit.h"

#define BINDINGS_MAX 12

struct record_binding {
	const struct stream_writer *writer;
	u32 payload_max;
};

struct splice_binding {
	/* Gets the stub's argument in SLOT_ARGUMENT, may add slots, and leaves its result in R0. */
	void (*emit)(struct program *p, const void *data);
	const void *data;
};

/*
 * Generated code that runs before a program, and so has the whole stack to itself. It may end the
 * run at REJECTED. What it has put above the slots is the program's second argument.
 */
struct front {
	void (*emit)(struct program *p, const struct front *front, label rejected);
};

/* For a front, while it holds no slots of its own. SLOT_ARGUMENT then points to the room. */
void emit_room_above_slots(struct program *p, u32 size);

struct bindings {
	const struct area *areas[BINDINGS_MAX];
	struct record_binding records[BINDINGS_MAX];
	struct splice_binding splices[BINDINGS_MAX];
	const struct front *front; /* may be NULL */
	const struct terms *terms; /* for in_scope(); may be NULL */
};

/* The code in place of a stub. */
void emit_private_stub(struct program *p, const struct bindings *bindings, u32 operation,
		       u32 index);
