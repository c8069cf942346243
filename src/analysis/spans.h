/* The legs of a path in pieces, each with one mechanism and one stack. */
#pragma once

#include "analysis/path.h"

/* A sample, the part of a wait that lies in a leg, or time that is neither. */
struct span {
	struct index_range range;
	u64 time; /* that it stands for, which its range may not show */
	const struct track *track;
	enum thread_state state;
	enum mechanism mechanism;
	u32 stack;
	bool is_sample;
	bool is_queued; /* the window was waiting for its thread */

	/* Each is NULL where it has none. */
	const struct wait *wait;
	const struct sign *sign;
	const struct kept_socket_wait *socket;
	const struct kept_note *note;
};

typedef VECTOR(struct span) span_vector;

/*
 * Appends the spans of LEG in their order. If it has more than about LIMIT, as many are picked at
 * even steps to stand for the others. Time that the thread shared between windows has no span, and
 * nor have the moments on a CPU between two samples. Returns the time on a CPU that the samples
 * stand for together, which the scheduler knows better than they do.
 */
u64 spans_add(span_vector *spans, const struct analysis *analysis, const struct leg *leg,
	      size_t limit);

/* The span of all of a queued leg, for a queue that no one thing explains. */
struct span span_of_queue(const struct leg *leg);

/* The program's function that it ran or waited in. */
u32 span_function(const struct analysis *analysis, const struct span *span);
/* Spans of one kind have the same. All samples of code are of one kind. */
u64 span_kind(const struct analysis *analysis, const struct span *span);

/*
 * A window's path with all its time in spans. Neighbours of one kind are made one, and so is a run
 * of those shorter than 1/PARTS of the window, which is then like its longest.
 */
span_vector spans_of_window(const struct analysis *analysis, const struct kept_window *window,
			    size_t parts);

u64 spans_time(const span_vector *spans);
