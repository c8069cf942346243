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

struct bindings {
	const struct area *areas[BINDINGS_MAX];
	struct record_binding records[BINDINGS_MAX];
	struct splice_binding splices[BINDINGS_MAX];
	const struct terms *terms; /* for in_scope(); may be NULL */
};

/* The code in place of a stub. */
void emit_private_stub(struct program *p, const struct bindings *bindings, u32 operation,
		       u32 index);
