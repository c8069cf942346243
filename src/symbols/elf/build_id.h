/* The hash that a linker gives a file, which tells one build from another. */
#pragma once

#include "event/event.h"

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

struct build_id_text build_id_show(const struct build_id *id);
/* False if either is unknown. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
/* The id among ELF notes of the machine's byte order; its size is 0 if there is none. */
struct build_id build_id_in_notes(const void *notes, size_t size);
