/*
 * What compiling gives, and its entry in the cache. An entry is found by a hash of all that is
 * known before compiling, and lists the files that the compiler read or would have preferred to. No
 * fault of the cache is an error.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct product {
	struct buffer object;
	struct buffer warnings;
	struct buffer inputs; /* the state of each file that it depends on */
};

void product_deinit(struct product *product);
/* Notes what is at PATH now, which may be nothing. */
void product_depend(struct product *product, const char *path);

/* Fills the empty PRODUCT if the entry is there and none of its inputs has changed. */
bool product_fetch(int cache, u64 key, struct product *product);
void product_store(int cache, u64 key, const struct product *product);
