/*
 * A stage before the writer that takes each epoch's file from it, thins it and passes it to
 * listeners. In a divided run a thread does that, so the capture waits for it only at the end.
 */
#pragma once

#include "cli/analyze.h"

struct finished_part {
	struct job *job; /* has it as its input. The first listener analyzes it for all */
	/* Of its epoch, and of any before it for which there was no time. */
	const struct recording *results;
};

struct part_listener {
	/* A failure ends the run. */
	struct error *(*hear)(struct part_listener *listener, const struct finished_part *part);
	struct part_listener *next;
};

/* NEXT leads to WRITER. LISTENER may be NULL. */
struct sink *finisher_new(struct sink *next, struct sink *writer, struct part_listener *listener);

/* These two are for when it has ended. How many bytes thinning has added; it mostly takes away. */
s64 finisher_growth(struct sink *sink);
/*
 * Tells the listener of an undivided run's file, which is left for last so that it ends the output.
 */
struct error *finisher_conclude(struct sink *sink);
