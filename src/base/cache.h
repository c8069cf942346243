/*
 * weir's cache, in $XDG_CACHE_HOME/weir or ~/.cache/weir. What root takes from there may run in the
 * kernel, so a cache that anybody else can write to is not used.
 */
#pragma once

#include "base/error.h"

/* A descriptor of the folder, or -1 if there is none to trust. */
int cache_open(void);
/* Where an entry would be, or NULL without a home. Creates nothing. */
char *cache_path(const char *name);

/* A descriptor of an entry that is there and private, or -1. This counts as a use. */
int cache_get(int cache, const char *name);
/* Has FILL write an entry, which appears whole or not at all. Removes those long unused. */
struct error *cache_put(int cache, const char *name,
			struct error *(*fill)(int fd, const void *context), const void *context);
