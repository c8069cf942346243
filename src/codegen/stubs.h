/*
 * The code that takes the place of each of a scriptlet's calls. Every one leaves its result in R0.
 */
#pragma once

#include "codegen/bindings.h"
#include "codegen/routine.h"
#include "probe/probe.h"

/* One call, at one site. */
struct expansion {
	const struct routine *routine;
	const struct wiring *wiring;
	const struct bindings *bindings; /* of one of weir's own programs, which has no wiring */
	const struct probe *probe;	 /* NULL if the program is attached nowhere */
	const struct stream_writer *hits;
	/*
	 * Leaves the kernel's ring buffer helpers in, so that the verifier checks how they are
	 * used.
	 */
	bool is_rehearsal;
	/*
	 * Copies each record with a helper, as some verifiers refuse to read its unwritten padding.
	 */
	bool is_cautious;

	u32 main_size; /* the instructions of the program's own function */
	const struct helper_call *call;
};

/* A few calls need more than the usual slots: this one, and those after it. */
#define SLOT_EXTRA SLOT_FIRST_FREE

/* How many slots the function that holds the call must leave free. */
u32 stub_slot_count(const struct program *p, const struct expansion *expansion);

void emit_stub(struct program *p, const struct expansion *expansion);
