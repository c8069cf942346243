/*
 * Fields from a BTF type. A number, enum, pointer, string or array of numbers is one field. The
 * members of a struct and the elements of any other array are fields of their own, with names
 * joined by '_': `peer_port`, `slots_0_id`.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "event/format.h"

struct btf;

/*
 * Adds the fields of a value of TYPE that lies at OFFSET, which is FORMAT_PREFIX for a channel.
 * With a NULL NAME, a struct's members have their own names and anything else is called "value".
 */
struct error *format_add_btf(struct format *format, const struct btf *btf, u32 type,
			     const char *name, u32 offset);

/* Appends TYPE as C spells it, without array bounds: "const struct file *". */
void btf_add_type_name(struct buffer *out, const struct btf *btf, u32 type);
