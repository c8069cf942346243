/*
 * Writing to a reader that may stall: a pipe, a socket, a terminal. The reader holds the writer up
 * for as long as it likes, until the user asks weir to stop. From then on it has to keep up, or it
 * is abandoned. Whatever a live run writes to such a reader goes through here.
 */
#pragma once

#include "base/error.h"

enum output_patience {
	/* For a result: the reader may be slow, as long as it takes something every 3 s. */
	OUTPUT_WHILE_READ,
	/* For a running commentary: the reader gets 0.3 s in all. */
	OUTPUT_BRIEFLY,
};

struct output {
	int fd;		  /* borrowed */
	const char *name; /* for messages */
	enum output_patience patience;
	bool is_abandoned;
	u64 waited; /* for the reader, since the request to stop */
};

/* Writes all of DATA. To an abandoned reader nothing is written, and that is an error too. */
struct error *output_write(struct output *output, const void *data, size_t size);

/* Says that the user has asked to stop. For a signal handler, which must interrupt a write(). */
void output_hurry(void);
