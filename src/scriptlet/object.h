/*
 * A compiled scriptlet, examined without the kernel: its programs, maps and declarations.
 *
 * Opening it rewrites the image in two ways. Each reference to a map becomes that map's index here,
 * so libbpf leaves it for the wrapping to decide. And legacy maps, which libbpf refuses, are
 * hidden.
 */
#pragma once

#include "codegen/calls.h"
#include "scriptlet/image.h"

struct btf;

struct object_program {
	char *name;
	char *section;
	bool is_optional;    /* its section starts with '?' */
	bool is_tail_target; /* it is in a program array */
};

struct tail_target {
	u32 key;
	u32 program; /* an index */
};

struct object_map {
	const struct object_symbol *symbol;
	bool is_legacy;
	u32 type, key_size, value_size, max_entries, flags;
	u32 key_type, value_type; /* in the BTF, or 0 */
	u64 operations;		  /* a mask of those that may be given this map */
	const char *counter;	  /* the event that WEIR_COUNTER names, or NULL */
	VECTOR(struct tail_target) targets;
};

static inline bool object_map_is_per_cpu(const struct object_map *map)
{
	return map->type == BPF_MAP_TYPE_PERCPU_HASH || map->type == BPF_MAP_TYPE_PERCPU_ARRAY ||
	       map->type == BPF_MAP_TYPE_LRU_PERCPU_HASH;
}

/* Whether it is a hash table or an array of plain values. */
static inline bool object_map_is_table(const struct object_map *map)
{
	return map->type == BPF_MAP_TYPE_HASH || map->type == BPF_MAP_TYPE_ARRAY ||
	       map->type == BPF_MAP_TYPE_LRU_HASH || object_map_is_per_cpu(map);
}

/* A channel or a histogram. */
struct declaration {
	const char *name;
	u32 id;
	u32 type; /* of a channel's records */
};

struct scriptlet_object {
	struct image image;
	struct btf *btf; /* NULL if it was compiled without -g */
	u8 *bss;	 /* what that section is to start as, or NULL for zeroes */

	VECTOR(struct object_program) programs;
	VECTOR(struct object_map) maps;
	VECTOR(struct declaration) channels, histograms;
	call_vector calls; /* of all its functions, before they are linked */
	u64 operations;	   /* a mask of theirs */
};

/* Takes the contents of FILE, even if it fails. */
struct error *scriptlet_object_open(struct buffer *file, struct scriptlet_object **opened);
void scriptlet_object_free(struct scriptlet_object *object);
DEFINE_AUTO(struct scriptlet_object *, scriptlet_object_free)

/* Whether it was written for libbpf alone, and so counts on a loader of its own. */
bool object_is_foreign(const struct scriptlet_object *object);

/* The type of a global variable, or 0. */
u32 object_variable_type(const struct scriptlet_object *object, const char *name);
