/* The strings of runtimes that keep them in Latin-1, UTF-16 or UTF-32, whichever is enough. */
#pragma once

#include "base/buffer.h"

/* Appends CHARACTERS, each of CHARACTER_SIZE bytes, up to the first NUL. They may be anything. */
void characters_to_utf8(struct buffer *out, struct bytes characters, u32 character_size);
