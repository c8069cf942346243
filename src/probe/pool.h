/* Owns small things that refer to one another and end together. Zeroed, it is empty. */
#pragma once

#include "base/vector.h"

struct pool {
	VECTOR(void *) blocks;
};

/* Takes MEMORY, which came from malloc, and returns it. */
static inline void *pool_keep(struct pool *pool, void *memory)
{
	vector_push(&pool->blocks, memory);
	return memory;
}

#define pool_printf(pool, ...) ((const char *)pool_keep(pool, xasprintf(__VA_ARGS__)))

static inline void pool_deinit(struct pool *pool)
{
	vector_each(block, &pool->blocks)
		free(*block);
	vector_deinit(&pool->blocks);
}
