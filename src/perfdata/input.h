/*
 * The bytes of a recording, in order and through a small buffer, from a file or a pipe, gzipped or
 * not.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "perfdata/layout.h"

struct input {
	int fd;
	struct buffer window;
	size_t start; /* of what has not been consumed, in the window */
	u64 position; /* of the same in the recording */
	u64 limit;    /* where the bytes end for input_peek; may be set by the caller */
	u64 size;     /* of a plain file that can be read at any place; otherwise 0 */
	u64 promised; /* the size that its header gives, if weir wrote that; otherwise 0 */
	bool at_end;
	struct gunzip *gunzip;
};

/* Takes FD. Deinit the input in any case. */
struct error *input_init(struct input *input, int fd);
void input_deinit(struct input *input);

struct error *input_fill(struct input *input, size_t size);

/* The next SIZE bytes, or fewer at the end. They are valid until the next peek. */
static inline struct error *input_peek(struct input *input, size_t size, struct bytes *bytes)
{
	size = MIN(size, input->limit - MIN(input->limit, input->position));
	if (unlikely(input->window.size - input->start < size))
		TRY(input_fill(input, size));
	*bytes = (struct bytes){(const u8 *)input->window.data + input->start,
				MIN(size, input->window.size - input->start)};
	return NULL;
}

/* Of bytes that were peeked at. */
static inline void input_consume(struct input *input, size_t size)
{
	input->start += size;
	input->position += size;
}

/* Moves forward by SIZE bytes, or to the end. */
struct error *input_skip(struct input *input, u64 size);

/* Before anything is consumed: copies the input to a temporary file, unless it is a plain one. */
struct error *input_make_seekable(struct input *input);
/* Then these replace CONTENTS with a section, and say if it is there. */
bool input_has(const struct input *input, struct section section);
struct error *input_read_section(struct input *input, struct section section,
				 struct buffer *contents);
