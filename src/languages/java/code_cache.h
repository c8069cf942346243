/*
 * Copies of the blobs in which HotSpot keeps generated code, by address and the time of a sample.
 */
#pragma once

#include "languages/java/layout.h"
#include "languages/lifetime.h"

#define CODE_HEAPS_MAX 4
#define CODE_CACHE_MEMORY (48 * MIB)

enum blob_kind {
	BLOB_METHOD, /* compiled, or the wrapper of a native one */
	BLOB_INTERPRETER,
	BLOB_STUB,
	BLOB_TRAMPOLINE, /* a stub that jumps on, and has no frame */
};

/* A PcDesc: a place in compiled code, and where the methods that are active there are listed. */
struct hotspot_place {
	s32 offset; /* in the code */
	u32 scope;
	u32 objects, flags;
};

struct code_blob {
	struct lifetime lifetime;
	u64 address, identity;
	enum blob_kind kind;
	u64 word; /* for a frame of a stub */
	struct bytes copy;
	u64 code;	    /* this and the next two are addresses */
	u64 entry;	    /* where the frame starts to be built */
	u64 frame_complete; /* where that is done, or 0 */
	u32 frame_size;	    /* in bytes, with the return address */

	/* Of a method. */
	u64 method;
	u32 original_pc; /* where in the frame a return address is saved by deoptimisation */
	struct bytes metadata, scopes, places;
	struct table sites; /* for whoever names frames; the values are freed with the blob */
	void *tables[2];    /* private */
};

struct code_cache {
	const struct vm *vm;
	const struct hotspot_layout *layout;
	struct code_heap {
		u64 start, size, segment_map;
		u32 segment_bits;
	} heaps[CODE_HEAPS_MAX];
	u64 start, size; /* of them all */
	struct era collections;
	struct table blobs;    /* the latest at each address */
	struct table segments; /* what each has held */
	VECTOR(struct code_blob *) all;
	VECTOR(struct compilation {
		u32 id;
		u64 seen_at;
	}) newest;     /* each in its turn */
	size_t memory; /* at CODE_CACHE_MEMORY, no more is read */
};

void code_cache_init(struct code_cache *cache, const struct vm *vm,
		     const struct hotspot_layout *layout);
/* Frees the copies. More may be asked for afterwards. */
void code_cache_clear(struct code_cache *cache);

static inline bool code_cache_holds(const struct code_cache *cache, u64 address)
{
	return address - cache->start < cache->size;
}

/* The blob whose code held PC at TIME, or NULL if that is not certain. */
struct code_blob *code_cache_find(struct code_cache *cache, u64 pc, u64 time);

/* Whether the copy of BLOB has the bytes of the string CODE at ADDRESS. */
bool code_blob_has(const struct code_blob *blob, u64 address, const char *code);
