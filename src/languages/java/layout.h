/* Where HotSpot keeps things, from the tables of fields and types that libjvm exports. */
#pragma once

#include "base/cursor.h"
#include "languages/language.h"

/* How to read one exported table: the addresses of the variables that describe it. */
struct hotspot_table {
	u64 entries, stride, type_name, field_name, value, address;
};

struct hotspot_exports {
	struct hotspot_table fields, types;
};

/* Offsets of fields, sizes of types, and under `statics` the addresses of variables. */
struct hotspot_layout {
	u32 version; /* 17, 21 or 25 */
	struct {
		u64 major_version, release, call_stub_return, code_heaps, java_heap, counters;
		u64 flags, flag_count;
	} statics;
	struct {
		u64 length, data;
	} array;
	struct {
		u64 memory, segment_map, segment_bits, low, high, block_size, block_is_used;
	} heap;
	struct {
		u64 name, size, code, frame_complete, frame_size, relocation_size;
		u64 mutable_data, mutable_size;
	} blob;
	struct {
		u64 size, method, id, state, entry, original_pc, metadata, scopes, places;
		u64 places_end, immutable_data, immutable_size;
	} nmethod;
	struct {
		u64 body, body_header_size, body_size, pool, flags, code_size, name_index;
	} method;
	struct {
		u64 header_size, holder, file_index;
	} pool;
	struct {
		u64 length, text;
	} symbol;
	struct {
		u64 size, name, address;
	} flag;
	u64 class_name, collections;
};

/* False if the image lacks one. */
bool hotspot_exports_find(struct hotspot_exports *exports, const struct vm_image *image);

/*
 * The VM fills its tables and its variables as it starts. Until it can run Java code, this succeeds
 * and leaves the version 0.
 */
struct error *hotspot_layout_read(struct hotspot_layout *layout, const struct vm *vm,
				  const struct hotspot_exports *exports);

/* Whether the VM's boolean option NAME is on. */
bool hotspot_flag(const struct hotspot_layout *layout, const struct vm *vm, const char *name);
/* The address of one of the counters that jstat shows, or 0. */
u64 hotspot_counter(const struct hotspot_layout *layout, const struct vm *vm, const char *name);

/* The TYPE at OFFSET of BYTES, or 0. */
#define hotspot_field(bytes, offset, type)                                      \
	({                                                                      \
		struct cursor field_ = cursor_over((bytes).data, (bytes).size); \
		cursor_take(&field_, offset);                                   \
		cursor_read(&field_, type);                                     \
	})
