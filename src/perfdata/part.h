/* One perf.data file being written. Whatever of it has reached the descriptor can be read. */
#pragma once

#include "perfdata/describe.h"
#include "perfdata/destination.h"

struct part;

/* Writes the prologue to a draft of DESTINATION, which must outlive the part. */
struct error *part_new(struct destination *destination, const struct recording *recording,
		       u32 compression_level, struct part **part);
void part_free(struct part *part);
DEFINE_AUTO(struct part *, part_free)

/* After a write has failed, nothing more is written and these do nothing. */
struct error *part_add(struct part *part, const struct event *event);
/* Every event before TIME has come. Now and then a reader is told so, which perf calls a round. */
void part_advance(struct part *part, u64 time);
struct error *part_flush(struct part *part);
/* Marks the end, after the histograms and totals of RESULTS, and turns a file into file form. */
struct error *part_finish(struct part *part, const struct recording *results);

/* With what waits for a flush, which compression may yet shrink. */
u64 part_size(const struct part *part);
int part_descriptor(const struct part *part);
