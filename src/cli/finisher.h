/*
 * A stage before the writer that takes each epoch's file from it, thins it and passes it to a
 * listener. In a divided run a thread does that, so the capture waits for it only at the end.
 */
#pragma once

#include "event/sink.h"
#include "perfdata/stored.h"

struct finished_part {
	const struct stored_part *file;
	const char *path;
	/* Of its epoch, and of any before it for which there was no time. */
	const struct recording *results;
};

struct part_listener {
	/* A failure ends the run. */
	struct error *(*hear)(struct part_listener *listener, const struct finished_part *part);
};

/* NEXT leads to WRITER. LISTENER may be NULL. */
struct sink *finisher_new(struct sink *next, struct sink *writer, struct part_listener *listener);

/* These two are for when it has ended. How many bytes thinning has added; it mostly takes away. */
s64 finisher_growth(struct sink *finisher);
/* Tells the listener of an undivided run's file, which is left for last so that it ends the output.
 */
struct error *finisher_conclude(struct sink *finisher);
