/* Private to probe/: the kernel's tracepoints, as tracefs describes them. */
#pragma once

#include "probe/resolver.h"

/* Fills `resolver->tracepoints`. */
struct error *tracepoints_read(struct resolver *resolver);

/* The layout of "system:event", less what BPF cannot see. ID may be NULL. */
struct error *tracepoint_format(struct resolver *resolver, const char *name, struct format **format,
				u32 *id);

/* The type by which a field is declared, which is often narrower than the room that it has. */
const struct type *tracepoint_field_type(const struct probe *probe, const struct field *field);

/* Unless NAMES has some, fills it with the first word of each line of a file, sorted. */
struct error *tracefs_read_names(struct resolver *resolver, const char *path, string_vector *names);
int compare_names(const void *a, const void *b);
