/* Recording a probe's hit with its fields. */
#pragma once

#include "codegen/emit.h"
#include "expr/fields.h"

/* Writes one record in PROBE's format from the context of the program's site, or tallies it. */
void emit_hit(struct program *p, const struct probe *probe, const struct stream_writer *writer);

/* The same with the fields that LAYOUT adds. These take more slots than a scriptlet gives up. */
void emit_extended_hit(struct program *p, const struct probe *probe,
		       const struct hit_layout *layout, const struct stream_writer *writer);

/* Only fills the open record with the fixed part of that format, for a caller that adds to it. */
void emit_hit_fields(struct program *p, const struct probe *probe);

/*
 * On a raw tracepoint of system calls: builds, above the slots, the context that the call's own
 * tracepoint would give.
 */
void emit_imitated_context(struct program *p, const struct probe *probe);
/* At a site that `is_old_call`: builds there the registers that a sys_NAME function was given. */
void emit_imitated_registers(struct program *p);
