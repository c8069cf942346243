/*
 * Reads several parts of a recording as one. Their events are merged by time, and one that two
 * parts hold, for a window that spans them, comes once. The histograms and totals are added up.
 */
#pragma once

#include "perfdata/reader.h"

/* The ids of the windows in a series go on from this times their part's index. */
#define SERIES_ID_STEP 1000000

/* Zeroed, it is empty. */
struct series {
	VECTOR(struct series_member *) members;
	size_t current; /* the index of the part that the event in hand is from */
};

void series_deinit(struct series *series);

/*
 * Takes READER. Fails unless it has the events of the others, and times that compare with theirs.
 */
struct error *series_add(struct series *series, struct reader *reader);
/* Lasts as long as the series, which must not be empty. */
struct recording *series_recording(const struct series *series);

/* As reader_replay(). */
struct error *series_replay(struct series *series, struct sink *sink);
