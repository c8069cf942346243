/* The parts of a record that follow its payload: the period and the stacks. */
#pragma once

#include "codegen/emit.h"

/* The most that WRITER's trailers can take at this program's site; 0 if it has none. */
u32 trailers_size(const struct program *p, const struct stream_writer *writer);
/* What a record that needs SPAN bytes may claim on top, for Python's frames. */
u32 trailers_spare(const struct program *p, const struct stream_writer *writer, u32 span);
/* Whether they can take less than that. */
bool trailers_vary(const struct program *p, const struct stream_writer *writer);

/* Appends them to the open record, whose `size` is at most BOUND, and adds to that size. */
void emit_trailers(struct program *p, const struct stream_writer *writer, u32 bound);
