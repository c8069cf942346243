/* A growable array of any type. Zeroed, it is empty; growing moves its items. */
#pragma once

#include "base/memory.h"

#include <string.h>

#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

#define vector_reserve(vector, wanted)                                                          \
	do {                                                                                    \
		if (unlikely((wanted) > (vector)->capacity)) {                                  \
			(vector)->capacity = MAX((size_t)(wanted), 2 * (vector)->capacity + 4); \
			(vector)->items = xrealloc((vector)->items, (vector)->capacity,         \
						   sizeof(*(vector)->items));                   \
		}                                                                               \
	} while (0)

/* Appends a value, which may be a compound literal, and yields its address. */
#define vector_push(vector, ...)                                    \
	({                                                          \
		__typeof__(*(vector)->items) pushed_ = __VA_ARGS__; \
		vector_reserve(vector, (vector)->count + 1);        \
		(vector)->items[(vector)->count] = pushed_;         \
		&(vector)->items[(vector)->count++];                \
	})

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

/* ITEM points to each item in turn. */
#define vector_each(item, vector)                                                                  \
	for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; \
	     item++)

/* Removes the items for which CONDITION, an expression of ITEM, does not hold. */
#define vector_keep(item, vector, condition)                      \
	do {                                                      \
		size_t kept_ = 0;                                 \
		vector_each(item, vector)                         \
			if (condition)                            \
				(vector)->items[kept_++] = *item; \
		(vector)->count = kept_;                          \
	} while (0)

#define vector_sort(vector, compare)                                                      \
	do {                                                                              \
		if ((vector)->count > 1)                                                  \
			qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), \
			      compare);                                                   \
	} while (0)

/*
 * For a queue: moves the items from FIRST on to the front, once they are no more than those before.
 */
#define vector_drop_passed(vector, first)                                    \
	do {                                                                 \
		if ((first) && 2 * (first) >= (vector)->count) {             \
			(vector)->count -= (first);                          \
			memmove((vector)->items, (vector)->items + (first),  \
				(vector)->count * sizeof(*(vector)->items)); \
			(first) = 0;                                         \
		}                                                            \
	} while (0)

/* Frees the array, not what its items own. Fits any vector, so SCOPED(vector_deinit) works. */
static inline void vector_deinit(void *vector)
{
	void *items;

	memcpy(&items, vector, sizeof(items));
	free(items);
	memset(vector, 0, sizeof(VECTOR(void)));
}

/* Strings that the vector owns. */
typedef VECTOR(char *) string_vector;

static inline void strings_deinit(string_vector *strings)
{
	vector_each(string, strings)
		free(*string);
	vector_deinit(strings);
}
