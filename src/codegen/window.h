/* Beginning and ending windows. Each of these takes the key in SLOT_ARGUMENT, and clobbers it. */
#pragma once

#include "codegen/emit.h"
#include "runtime/windows.h"

void emit_window_begin(struct program *p, const struct window_set *set);
void emit_window_end(struct program *p, const struct window_set *set);
void emit_window_cancel(struct program *p, const struct window_set *set);

/* What a generated program may add to a begin. A slot that it does not give is left 0. */
struct window_extras {
	enum slot label; /* the lowest of those that hold the table's `label_size` bytes */
	/* A stack pointer: a begin below that of the key's open window is part of that window, */
	enum slot frame;
	/* unless the user stack there has lost the word that was this slot's at its begin. */
	enum slot return_address;
	bool completes_previous; /* the key's open window is whole, and not abandoned */
};

void emit_window_begin_with(struct program *p, const struct window_set *set,
			    const struct window_extras *extras);
/* Ends the key's window, unless it was begun with a stack pointer above the one in FRAME. */
void emit_window_return(struct program *p, const struct window_set *set, enum slot frame);
/* Ends the key's window in that way. Having none is no fault here, and is not counted. */
void emit_window_finish(struct program *p, const struct window_set *set, enum window_ending ending);

/* Records a trigger called NAME. */
void emit_trigger(struct program *p, const struct stream_writer *triggers, const char *name);
